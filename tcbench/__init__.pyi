from .errors import InputError as InputError
from .errors import JobError as JobError
