"""Answers the layer's questions, one at a time, for as long as the program runs."""

import contextlib
import os
import socket
import threading
import traceback
from pathlib import Path

from autotune.capturing.layer import loaders
from autotune.capturing.layer.launches import Launches, Policy
from autotune.capturing.layer.programs import Programs
from autotune.capturing.layer.wire import Plans, Question, Topic

_TIMEOUT_S = 10  # for a process that stops in the middle of a question, and would hold up the rest


class Server:
    """Listens at an abstract address, which leaves no file behind, and only to this user."""

    def __init__(self, policy: Policy) -> None:
        self._timing, self._plans, self._programs = (
            policy.timing,
            Plans(),
            Programs(policy.wants_sources),
        )
        self.launches = Launches(self._programs, self._plans, policy)
        self.attached = False  # the layer got between some process and its drivers
        self.address = f"autotune-{os.urandom(16).hex()}"
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(f"\0{self.address}")
        self._socket.listen(socket.SOMAXCONN)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)  # which ends a waiting `accept`
        self._thread.join()
        self._socket.close()

    def _serve(self) -> None:
        with contextlib.suppress(OSError):
            while connection := self._socket.accept()[0]:
                connection.settimeout(_TIMEOUT_S)
                # Without an answer, the layer lets that process run as written from then on.
                with contextlib.closing(Question(connection)) as question:
                    try:
                        if question.user == os.geteuid():
                            self._answer(question)
                    except (ConnectionError, TimeoutError):
                        continue
                    except Exception:
                        traceback.print_exc()

    def _answer(self, question: Question) -> None:
        programs, word = self._programs, question.word
        match Topic(word()):
            case Topic.HELLO:
                variables = list(iter(question.text, ""))
                settings = loaders.driver_settings(variables, question.process)
                self.launches.add_process(question.process, settings)
                question.answer(self._timing, self._plans.path, self._plans.size)
            case Topic.LAYER:
                self.attached = True
                question.answer(0)
            case Topic.LOADER:
                loader = Path(f"/proc/{question.process}/cwd", question.text())
                question.answer(
                    0,
                    "\n".join(
                        loaders.drivers_to_patch(
                            loader, self.launches.settings_of(question.process)
                        )
                    ),
                )
            case Topic.PLATFORM:
                self.attached = True
                question.answer(loaders.dispatch_size(question.text()))
            case Topic.SOURCE:
                question.answer(programs.from_source(question.blobs()))
            case Topic.BINARY:
                known = programs.from_binaries(question.blobs())
                question.answer(known or 0, known is None)
            case Topic.COMPILE:
                number, options = word(), question.text()
                headers = {question.text(): word() for _ in range(word())}
                folder = Path(f"/proc/{question.process}/cwd").resolve()
                question.answer(programs.compile(number, options, headers, folder))
            case Topic.LINK:
                question.answer(programs.link(question.text(), [word() for _ in range(word())]))
            case Topic.EXPORT:
                programs.export(word(), question.blobs())
                question.answer(0)
            case Topic.LAUNCH:
                self.launches.answer(question)
