"""Warps that no rigid pose comes near: a sure local match, grown outward line by line."""
