from .api.profile import LayerProfile as LayerProfile
from .api.profile import ModelProfile as ModelProfile
from .api.profile import profile as profile
from .api.report import report as report
from .errors import InputError as InputError
from .errors import JobError as JobError
