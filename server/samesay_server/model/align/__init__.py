"""Private: trains a LoRA adapter that gives one answer in every format.

job (folder) -> split -> run -> asking -> labels -> examples -> schedule -> training -> figures

Importing this package or its settings does not import torch.
"""
