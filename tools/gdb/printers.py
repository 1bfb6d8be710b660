"""Shows Drover's futures, tasks, pools and executors in gdb.

    (gdb) source tools/gdb/printers.py
    (gdb) print reply
    $1 = drover::Future [pending, waiting, name "search", co_await at server.cc:41]

The printers only read memory, so they work on core dumps too. They need Drover
itself to be compiled with -g. `print -raw-values -- reply` shows the members.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import gdb
import gdb.printing

# These limits keep a damaged object from flooding the terminal or hanging gdb.
MAX_TEXT = 500
MAX_ITEMS = 1 << 16
MAX_VIRTUAL_FUNCTIONS = 64

# What goes between the brackets, and the value of a future that has one.
Summary = tuple[str, gdb.Value | None]


class UnreadableError(Exception):
    """Says, in words for the user, why an object cannot be shown."""


def damaged() -> UnreadableError:
    return UnreadableError("uninitialised or destroyed")


def explain(error: Exception) -> str:
    if isinstance(error, gdb.MemoryError | OverflowError):
        error = damaged()
    return f"<{error}>"


# --- Memory and debug info ---


def named_type(name: str) -> gdb.Type:
    try:
        found = gdb.lookup_type(name).strip_typedefs()
        if found.fields():
            return found
    except gdb.error:
        pass
    raise UnreadableError(f"no debug info for {name}")


def at(address: int, kind: gdb.Type) -> gdb.Value:
    # Going through an array keeps gdb from looking for the object's dynamic type,
    # and from printing a warning when it finds none.
    array = kind.strip_typedefs().array(0)
    return gdb.Value(address).cast(array.pointer()).dereference()[0]


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def pointer_size() -> int:
    return int(gdb.lookup_type("char").pointer().sizeof)


def word(address: int, index: int = 0) -> int:
    """Reads an element of an array of pointers."""
    pointer = gdb.lookup_type("char").pointer()
    return int(at(address + index * pointer.sizeof, pointer))


def load(atomic: gdb.Value) -> gdb.Value:
    """Reads a std::atomic, whose members differ between standard libraries."""
    return at(int(atomic.address), atomic.type.strip_typedefs().template_argument(0))


def inherits(kind: gdb.Type, name: str) -> bool:
    kind = kind.strip_typedefs()
    return kind.code == gdb.TYPE_CODE_STRUCT and (
        kind.tag == name
        or any(f.is_base_class and inherits(f.type, name) for f in kind.fields())
    )


def symbol_at(address: int) -> str:
    found = gdb.execute(f"info symbol {address:#x}", to_string=True)
    match = re.match(r"(.*?)( \+ \d+)? in section ", found)
    return match[1] if match else ""


def class_at(address: int) -> str:
    """Names the class of a polymorphic object, and so checks that it is one."""
    symbol = symbol_at(word(address))
    if not symbol.startswith("vtable for "):
        raise damaged()
    return symbol.removeprefix("vtable for ")


def whole_object(address: int) -> gdb.Value:
    """Gives the polymorphic object at `address` its most derived type.

    gdb's dynamic_type looks the class up by name, which fails if the name has a
    lambda in it. The `this` of the class's destructor has the type in any case.
    """
    name, vtable = class_at(address), word(address)
    for slot in range(MAX_VIRTUAL_FUNCTIONS):
        if "::~" not in symbol_at(word(vtable, slot)):
            continue
        # The deleting destructor comes second, and is never that of a base.
        block = gdb.block_for_pc(word(vtable, slot + 1))
        this = None
        # The outermost function is the destructor, and others are inlined in it.
        while block is not None:
            if block.function is not None:
                this = next((s for s in block if s.name == "this"), None)
            block = block.superblock
        if this is not None and word(vtable, -2) == 0:
            return at(address, this.type.target())
        break
    # The vtable also says how far the start of the object is from this base.
    start = (address + word(vtable, -2)) % (1 << 8 * pointer_size())
    return at(start, named_type(name))


def constant(owner: gdb.Value, name: str) -> int:
    try:
        return int(owner[name])
    except gdb.error:
        raise UnreadableError(f"no debug info for {owner.type}::{name}") from None


def enumerator(number: int, enum: gdb.Type) -> str:
    names = {f.enumval: f.name for f in enum.strip_typedefs().fields()}
    return str(names.get(number, number)).split("::")[-1]


def quote(text: bytes) -> str:
    """Has gdb escape the text, so that no name can send commands to the terminal."""
    data = text[:MAX_TEXT] + b"\0"
    array = gdb.Value(data, gdb.lookup_type("char").array(len(data) - 1))
    quoted = str(array.format_string(max_elements=0, repeat_threshold=0))
    return quoted + ("..." if len(text) > MAX_TEXT else "")


def string_at(address: int) -> bytes:
    """Reads a std::string by its ABI, since clang emits no debug info for it."""
    string = named_type("drover::TaskOptions")["name"].type.strip_typedefs()
    if "__cxx11" in str(string):
        data, size = word(address), word(address, 1)
    elif (first := read(address, 1)[0]) & 1:  # This is a long string of libc++.
        data, size = word(address, 2), word(address, 1)
    else:
        data, size = address + 1, first >> 1
    return read(data, min(size, MAX_TEXT + 1)) if size else b""


# --- Futures and tasks ---


def error_of(status: gdb.Value) -> str | None:
    """Shows an absl::Status that is not OK.

    Abseil's releases disagree on what the lowest bit means, but in all of them
    a small number is a bare code, and anything else points to a reference
    count, the code and the message. Debug info often lacks that structure.
    """
    rep = int(status["rep_"])
    if rep < 4096:
        code, message = rep >> 2, ""
    else:
        rep &= ~1
        code = int(at(rep + 4, gdb.lookup_type("int")))
        message = " " + quote(string_at(rep + 8))
    if code == 0:
        return None
    try:
        name = enumerator(code, named_type(f"{status.type.strip_typedefs().tag}Code"))
    except UnreadableError:
        name = str(code)
    return f"error {name}{message}"


def future_at(address: int) -> gdb.Value:
    class_at(address)
    return at(address, named_type("drover::internal::FutureCore"))


def has_flag(core: gdb.Value, flag: str) -> bool:
    return bool(int(load(core["word_"]["word_"])) & constant(core["word_"], flag))


def coroutine_of(core: gdb.Value) -> gdb.Value | None:
    # The flag spares the other futures the search for their type.
    if not has_flag(core, "kResumable"):
        return None
    whole = whole_object(int(core.address))
    return whole if inherits(whole.type, "drover::internal::CoroutineCore") else None


def returned_future(core: gdb.Value) -> gdb.Value | None:
    """Finds the future that a task has returned, and now waits for."""
    if not class_at(int(core.address)).startswith("drover::internal::JobState<"):
        return None
    slot = whole_object(int(core.address))["input_"]
    address = int(load(slot["input_"]))
    # A slot holds its own address while it is locked.
    return None if address in (0, int(slot.address)) else future_at(address)


def progress(core: gdb.Value) -> str:
    if has_flag(core, "kQueued"):
        return "queued"
    if has_flag(core, "kWaiting"):
        return "waiting"
    if has_flag(core, "kClaimed"):
        # A future that only passes on results may be claimed while it waits.
        runs = r"drover::(internal::(PlainState<|JobState<|TaskCarrier)|Promise<)"
        if has_flag(core, "kResumable") or re.match(runs, class_at(int(core.address))):
            return "running"
    # What is left is mostly promises, and timers that are not due.
    return "handed back" if has_flag(core, "kHandedBack") else "waiting"


def describe_future(core: gdb.Value) -> str:
    where = None
    if has_flag(core, "kReady"):
        parts = ["ready"]
        if error := error_of(core["outcome_"]["status"]):
            parts.append(error)
    else:
        # A task that has returned a coroutine's future is as far on as that is.
        returned = returned_future(core)
        where = coroutine_of(core if returned is None else returned)
        if returned is None:
            parts = ["pending", progress(core)]
        else:
            parts = ["pending", "waiting" if where is None else progress(returned)]
        if has_flag(core, "kCancelled"):
            parts.append("cancelled")
    if address := int(load(core["metadata_"])):
        metadata = at(address, named_type("drover::internal::TaskMetadata"))
        if name := string_at(int(metadata["name"].address)):
            parts.append(f"name {quote(name)}")
    driver = (
        where["driver_"] if where is not None and load(where["has_driver_"]) else None
    )
    if driver is not None and (file := load(driver["file_"])):
        path = quote(file.string("latin-1").encode("latin-1")).strip('"')
        parts.append(f"co_await at {path}:{int(load(driver['line_']))}")
    return ", ".join(parts)


def summarise_future(future: gdb.Value) -> Summary:
    address = int(future["core_"]["object_"])
    if address == 0:
        return "no task", None
    core = future_at(address)
    if int(core["reader_"]) == address:
        return "already read", None
    text = describe_future(core)
    if not has_flag(core, "kReady") or error_of(core["outcome_"]["status"]):
        return text, None
    kind = future.type.strip_typedefs().template_argument(0)
    if kind.strip_typedefs().code == gdb.TYPE_CODE_VOID:
        return text, None
    try:
        # A std::optional keeps its value at its start.
        return text, at(int(whole_object(address)["value_"].address), kind)
    except (UnreadableError, gdb.error):
        return f"{text}, <no debug info for the value>", None


def summarise_task(task: gdb.Value) -> Summary:
    tagged = int(task["ops_"])
    if tagged == 0:
        return "empty", None
    # Queues keep tags in the bits that the alignment leaves free.
    symbol = symbol_at(tagged & -named_type("drover::Task::Ops").alignof)
    if symbol.startswith("drover::Task::kFutureOps"):
        # An optimised task may be in registers, where it has no address.
        storage = task["storage_"]
        pointer = bytes(int(storage[i]) for i in range(pointer_size()))
        address = int(gdb.Value(pointer, gdb.lookup_type("char").pointer()))
        return describe_future(future_at(address)), None
    if match := re.match(r"drover::Task::kOps<(.*?) ?>[^>]*$", symbol):
        return f"callable {match[1]}", None
    raise damaged()


# --- Executors ---


def workers_of(shared: gdb.Value) -> Iterator[gdb.Value]:
    address = int(load(shared["threads"]["workers_"]))
    for _ in range(MAX_ITEMS):
        if address == 0:
            return
        worker = at(address, named_type("drover::internal::Worker"))
        yield worker
        address = int(worker["next"])
    raise damaged()


def count_timers(shared: gdb.Value) -> int:
    # A std::vector starts with its two ends, and a std::unique_ptr is a pointer.
    sources = int(shared["sources"].address)
    for element in range(word(sources), word(sources, 1), pointer_size())[:MAX_ITEMS]:
        if class_at(word(element)) == "drover::internal::TimerSource":
            return int(whole_object(word(element))["timers_"]["wheel_"]["size_"])
    return 0


def describe_pool(core: gdb.Value) -> str:
    """Counts as PoolMonitor::Stats does, so that the figures agree with it."""
    shared = core["shared_"]
    workers = list(workers_of(shared))

    def total(counter: str) -> int:
        return sum(int(load(worker[counter]["count_"])) for worker in workers)

    # The count of admitted tasks wraps, so the difference is taken in its width.
    admission = shared["admission"]
    shift = constant(admission, "kTaskShift")
    half = 1 << (8 * admission["word_"].type.sizeof - shift - 1)
    tasks = (int(load(admission["word_"])) >> shift) - int(load(admission["released_"]))
    tasks = (tasks + half) % (2 * half) - half + total("local_balance")
    for correction in ("drained_locally", "admitted_resumptions"):
        tasks -= int(load(shared["counters"][correction]))
    running = total("running")
    queued = max(tasks - running, 0) + count_timers(shared)

    lists = [core["jobs_"]["outside_"], *(worker["jobs"] for worker in workers)]
    counts = [each["counts_"] for each in lists]
    jobs = sum(int(load(c["started"])) - int(load(c["completed"])) for c in counts)
    suspended = max(jobs - total("resumed"), 0)

    # A std::shared_ptr starts with its pointer.
    options = word(int(shared["options"]["initial_"].address))
    name = at(options, named_type("drover::PoolOptions"))["name"]
    state, gate = load(shared["threads"]["state_"]), load(shared["pause"]["state_"])
    # This turns kShuttingDown into "shutting down".
    words = re.findall("[A-Z][a-z]*", enumerator(int(state), state.type))
    paused = enumerator(int(gate), gate.type) == "kPaused"
    return (
        f"name {quote(string_at(int(name.address)))}, "
        f"{'paused' if paused else ' '.join(words).lower()}, "
        f"threads {int(load(shared['threads']['threads_']))}, "
        f"queued {queued}, suspended {suspended}"
    )


def summarise_executor(executor: gdb.Value) -> Summary:
    address = int(executor["core_"]["object_"])
    name = class_at(address)
    if name == "drover::internal::PoolCore":
        return describe_pool(at(address, named_type(name))), None
    if not name.startswith("drover::"):
        raise damaged()
    return f"not a pool: {name.removeprefix('drover::internal::')}", None


def summarise_pool(pool: gdb.Value) -> Summary:
    return summarise_executor(pool.cast(named_type("drover::Pool"))["executor_"])


# --- gdb's interface ---


class Printer:
    def __init__(self, text: str) -> None:
        self._text = text

    def to_string(self) -> str:
        return self._text


class PrinterWithValue(Printer):
    """Is a class apart because IDEs hide the text of a printer with children."""

    def __init__(self, text: str, value: gdb.Value) -> None:
        super().__init__(text)
        self._value = value

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        yield "value", self._value


class DroverPrinters:
    """Chooses a printer. `disable pretty-printer global drover` turns it off."""

    name = "drover"
    enabled = True

    def __call__(self, value: gdb.Value) -> Printer | None:
        kind = value.type.strip_typedefs()
        name = (kind.tag or "").partition("<")[0]
        # This also leaves alone the classes that users derive from Drover's.
        if not name.startswith("drover::"):
            return None
        summarise: Callable[[gdb.Value], Summary]
        if re.fullmatch(r"drover::Future<.*>", kind.tag or ""):
            summarise = summarise_future
        elif kind.tag == "drover::Task":
            summarise = summarise_task
        elif kind.tag == "drover::Executor":
            summarise = summarise_executor
        elif inherits(kind, "drover::Pool"):
            summarise = summarise_pool
        else:
            return None
        try:
            if value.is_optimized_out:
                return None
            if not kind.fields():
                raise UnreadableError(f"no debug info for {name}")
            text, child = summarise(value)
        # Memory may hold anything, and gdb would answer an error with a traceback.
        except Exception as error:  # noqa: BLE001
            return Printer(f"{name} {explain(error)}")
        text = f"{name} [{text}]"
        return Printer(text) if child is None else PrinterWithValue(text, child)


if __name__ == "__main__":
    # All the scripts that gdb sources share one namespace, where a later one could
    # replace these functions. So the printers run from a copy with its own.
    exec(Path(__file__).read_bytes(), {"__name__": "drover_printers"})  # noqa: S102
else:
    gdb.printing.register_pretty_printer(None, DroverPrinters(), replace=True)
