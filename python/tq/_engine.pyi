from collections.abc import Callable

class QueryError(ValueError): ...
class RunError(RuntimeError): ...
class ForeignFileError(RunError): ...

class Piece:
    path: str
    start: int | None
    end: int | None
    is_in_folder: bool

def version() -> str: ...
def list_pieces(inputs: list[str], size: int, /) -> list[Piece]: ...

class QuerySource:
    @staticmethod
    def of_text(text: str, /) -> QuerySource: ...
    @staticmethod
    def named(path_or_name: str, /) -> QuerySource: ...

class QueryOptions:
    sources: list[QuerySource]
    params: list[tuple[str, str]]
    before: list[str]
    where: list[str]
    only: list[str]
    inputs: list[str]
    column_types: list[tuple[str, str]]
    time_column: str
    record_type: str
    lateness: str
    time_zone: str
    memory: str
    stores_states: bool
    loads_states: bool
    share: str

class RunOptions:
    inputs: list[str]
    input_names: list[str]
    interfaces: list[str]
    listen: list[str]
    snap_length: int | None
    capture_buffer: str
    promiscuous: bool
    filter: str
    count: int | None
    duration: str
    start: str
    end: str
    memory: str
    overflow: str
    keylog: str
    temp_dir: str
    threads: int
    partial_file: str

class Query:
    def __init__(self, options: QueryOptions, /) -> None: ...
    def warnings(self) -> list[str]: ...
    def splits_by_key(self) -> bool: ...
    def printed_results(self) -> list[str]: ...

class RunReport:
    time_span: tuple[int, int]
    def is_incomplete(self) -> bool: ...
    def to_text(self) -> str: ...
    def to_json(self) -> str: ...

class Run:
    def __init__(
        self,
        query: Query,
        options: RunOptions,
        on_batch: Callable[[str, object, object], None],
        warn: Callable[[str], None],
        /,
    ) -> None: ...
    def execute(self) -> None: ...
    def cancel(self) -> None: ...
    def report(self) -> RunReport: ...
