api: object
MESSAGES: tuple[str, ...]  # by minus the error code

def address_for(agent: object) -> int: ...
