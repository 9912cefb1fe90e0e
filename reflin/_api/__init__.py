"""The public names, which `reflin` hands out on first use."""

from reflin import _migrations
from reflin._api.analysis import summary as summary
from reflin._api.host import fit as fit
from reflin._api.model import ConditioningWarning as ConditioningWarning
from reflin._api.model import Model as Model
from reflin._api.pure import init as init
from reflin._api.pure import shard as shard
from reflin._api.pure import solve as solve
from reflin._api.pure import step as step
from reflin._api.pure import update as update
from reflin._api.stream import fit_stream as fit_stream
from reflin._api.use import decision_function as decision_function
from reflin._api.use import posterior as posterior
from reflin._api.use import predict as predict
from reflin._api.use import project as project
from reflin._api.use import signed_distance as signed_distance
from reflin._api.validation.cross import cross_validate as cross_validate
from reflin._core.state import State as State
from reflin._core.state import Status as Status
from reflin._core.state import Trace as Trace
from reflin._methods import BatchPerceptron as BatchPerceptron
from reflin._methods import DualPerceptron as DualPerceptron
from reflin._methods import Fisher as Fisher
from reflin._methods import HoKashyap as HoKashyap
from reflin._methods import LeastSquares as LeastSquares
from reflin._methods import LeastSquaresDescent as LeastSquaresDescent
from reflin._methods import Perceptron as Perceptron
from reflin._methods import VariableStepPerceptron as VariableStepPerceptron

_migrations.answer_to_old_names(*_migrations.OLD_NAMES)
