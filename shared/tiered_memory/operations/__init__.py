"""Operations that span the tiers: adding, forgetting and building a context. Private."""
