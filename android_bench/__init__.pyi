from .errors import DeviceError as DeviceError
from .errors import RequestError as RequestError
from .options import Model as Model
from .options import Options as Options
from .phone import PhoneInfo as PhoneInfo
from .record import LatencyRecord as LatencyRecord
from .session import list_phones as list_phones
from .session import measure as measure
