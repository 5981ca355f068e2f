"""Embedders, LLMs and rerankers behind one small interface each. Private."""
