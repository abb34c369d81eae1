"""The peers that no library has, as a competent user would write them."""
