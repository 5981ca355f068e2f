"""The word lists behind `terms`. Terms are stored, so a change here is a change of format."""

_STOP_WORDS = """
    a about after again all also am an and any are aren as at be because been before being both but by can could couldn
    d did didn do does doesn doing during each for from had hadn has hasn have haven having he her here hers herself
    him himself his how i if in into is isn it its itself just ll m me my myself of on or our ours re s she should
    shouldn so some such t than that the their theirs them themselves then there these they this those to too us ve very
    was wasn we were weren what when where which while who whom whose why will with would wouldn you your yours yourself
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
STOP_CHARACTERS = frozenset("的了吗呢吧啊呀么什哪我你您他她它们是在和与也都就这那个着")

# What a stemmer cannot join. A question asks "did you buy", and its answer says "bought".
_FORMS = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    choose:chose,chosen come:came draw:drew,drawn drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen
    feed:fed feel:felt fight:fought find:found fly:flew,flown forget:forgot,forgotten freeze:froze,frozen get:got,gotten
    give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held keep:kept
    know:knew,known learn:learnt leave:left lend:lent lose:lost make:made mean:meant meet:met pay:paid ride:rode,ridden
    run:ran say:said see:saw,seen seek:sought sell:sold send:sent shoot:shot show:shown sing:sang,sung sit:sat
    sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen swim:swam,swum take:took,taken
    teach:taught tell:told think:thought throw:threw,thrown understand:understood wake:woke,woken wear:wore,worn win:won
    write:wrote,written child:children,kid,kids foot:feet man:men mouse:mice tooth:teeth wife:wives woman:women
    mother:mom,mum,moms,mums father:dad,dads grandmother:grandma grandfather:grandpa favorite:favourite,fav,fave
    color:colour,colours neighbor:neighbour,neighbours allergy:allergic picture:pic,pics,photo,photos
"""
BASE_FORMS = {form: base for base, forms in (entry.split(":") for entry in _FORMS.split()) for form in forms.split(",")}
