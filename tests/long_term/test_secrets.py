import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiered_memory.language.secrets import MASK, mask_secrets

# Keys are assembled here so that secret scanners do not take this file for a leak.
RANDOM = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
PEM = "-----BEGIN RSA {0}-----\nMIIEow+/{1}\n{1}==\n-----END RSA {0}-----".format("PRIVATE KEY", RANDOM)

SECRETS = [
    ("my password is {}.", "hunter2"),
    ("My wifi password is {} and the network is Attic", "sunshine"),
    ("the password for my bank account is {}, don't tell", "Tr0ub4dor&3"),
    ("my passphrase is {}.", "correct horse battery staple"),
    ("I changed my password to {}", "Winter2024!"),
    ("password: {}", "$ecret99"),
    ("user ana, password {}", "qwerty123"),
    ('{{"password": "{}", "user": "ana"}}', "open sesame"),
    ("DB_PASSWORD={}\nDB_HOST=db", "s3cr3t"),
    ("host=db;pwd={};port=5", "s3cr3t"),
    ("my PIN is {}", "4821"),
    ("cvv {}", "123"),
    ("我的密码是{}，别告诉别人", "abc123"),
    ("密码{}", "888888"),
    ("我的密碼改成了{}。", "sunshine"),
    ("口令是“{}”", "芝麻开门"),
    ("use {} for now", "sk-" + "proj-" + RANDOM),
    ("密钥{}别外传", "ghp" + "_" + RANDOM),
    ("id {}", "AKIA" + "ABCDEFGH12345678"),
    ("api_key = '{}'", RANDOM),
    ("my API key is {}", RANDOM * 9),
    ("Authorization: Bearer {}", RANDOM),
    ("jwt {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("here:\n{}\nthanks", PEM),
    ("postgresql://ana:{}@db.example.com/app", "p@ss:w0rd"),
    ("card {} exp 12/29", "4111 1111 1111 1111"),
    ("card {} 737", "4111 1111 1111 1111"),
    ("pay for my order with {}.", "5555-5555-5555-4444"),
    ("amex {}", "3782 822463 10005"),
    ("卡号{}谢谢", "6200000000000005"),
    ("身份证号是{}。", "11010519491231002X"),
    ("it is {}", "078-05-1120"),
    ("my SSN is {}", "078051120"),
    ("send it to {} please", "GB82 WEST 1234 5698 7654 32"),
    ("IBAN {}", "DE89370400440532013000"),
]

ORDINARY = [
    "I forgot my password and the password is too short anyway.",
    "The password is stored securely. My password is wrong! The password was reset yesterday.",
    "What is the password for the wifi? Use a password manager.",
    "password = request.form['password']",
    "def login(user: str, password: str) -> None: connect(password=password, token=self.token)",
    'password = os.environ["DB_PASSWORD"]; url = "postgres://app:${PASSWORD}@db/app"',
    "max_tokens=4096, token: expired, the secret is patience",
    "我忘记密码了，密码是多少？",
    "Order 4111111111111112 and order number 4111111111111111, also A-99812 and 112-4455667-1234567",
    "订单号：202403101234567890，电话13812345678",
    "身份证 110105194912310021",
    "Call +1 415-555-0132 or 415 555 0132; zip 94107-1234; account 123456789",
    "221B Baker Street, London NW1 6XE; pin 13 is ground",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 123e4567-e89b-12d3-a456-426614174000",
    "pi is 3.4111111111111111 at 1710028800000, see https://example.com:8080/a@b",
    "the task-list-for-the-next-release uses sk-learn; GB82 WEST 1234 5698 7654 33",
]


@pytest.mark.parametrize(("sentence", "secret"), SECRETS)
def test_a_secret_is_masked_and_the_rest_is_kept(sentence, secret):
    assert mask_secrets(sentence.format(secret)) == sentence.format(MASK)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_survives(text):
    assert mask_secrets(text) == text


PIECES = [secret for _, secret in SECRETS] + ["password", " is ", "密码", "是", ":", " ", '"', "-", "token=", MASK, "@"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10).map("".join))
def test_masking_twice_changes_nothing_more(text):
    once = mask_secrets(text)
    assert mask_secrets(once) == once
