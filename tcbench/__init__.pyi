from .errors import InputError as InputError
from .errors import JobError as JobError
from .api.report import report as report
