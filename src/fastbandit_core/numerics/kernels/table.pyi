supported: tuple[str, ...]
instruction_set: str
