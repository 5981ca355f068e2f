"""The short-term tier: a conversation's transcript, window and working memory. Private."""
