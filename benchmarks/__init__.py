import os

os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # as the eventssl command does; here the peers get it too
