"""Runs a real Pipecat bot that keeps its logs. Usage: pipecat_dialled.py PORT ENGINES_URL FOLDER.

It takes protobuf calls at /WAY, for each way of ending a turn in WAYS. FOLDER gets the traces, a DEBUG log
whose lines have their call's id, and one in loguru's default format, both of all calls and of each. A call's
file in ended/ says that they are whole.
"""

import asyncio
import sys
import uuid
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "benchmarks"))

from pipecat_bot import Bot  # first, as it turns onnxruntime's telemetry off

# isort: split

import uvicorn
from fastapi import FastAPI, WebSocket
from loguru import logger
from opentelemetry import trace
from opentelemetry.sdk.trace.export import ConsoleSpanExporter
from pipecat.audio.turn.smart_turn.base_smart_turn import BaseSmartTurn
from pipecat.frames.frames import TranscriptionFrame, VADUserStoppedSpeakingFrame
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.serializers.protobuf import ProtobufFrameSerializer
from pipecat.services.stt_service import STTService
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.turns.user_stop import SpeechTimeoutUserTurnStopStrategy, TurnAnalyzerUserTurnStopStrategy
from pipecat.utils.tracing.setup import setup_tracing
from pipecat.workers.runner import WorkerRunner

PORT, ENGINES, FOLDER = int(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
WITH_IDS = (
    "{time:YYYY-MM-DD HH:mm:ss.SSS} | {level: <8} | {name}:{function}:{line} | {extra[call]} - {message}"
)


class NeverSure(BaseSmartTurn):
    """Takes every caller for unfinished, so that Pipecat waits out its stop_secs."""

    def _predict_endpoint(self, audio):
        return {"prediction": 0, "probability": 0.0}


class NeverFinalSTTService(STTService):
    """Streams transcripts that are not marked as final, so that Pipecat waits for its assumed p99."""

    def can_generate_metrics(self):
        return True

    async def run_stt(self, audio):
        yield None

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, VADUserStoppedSpeakingFrame):
            self.create_task(self._transcribe())

    async def _transcribe(self):
        await asyncio.sleep(0.1)
        await self.push_frame(TranscriptionFrame("When do you open?", "", ""))


WAYS = {
    "default": dict,
    "hesitant": lambda: {"stop": [TurnAnalyzerUserTurnStopStrategy(turn_analyzer=NeverSure())]},
    "timeout": lambda: {"stop": [SpeechTimeoutUserTurnStopStrategy()]},
    "untraced": lambda: {"stt": NeverFinalSTTService(ttfs_p99_latency=1.0)},
}
app = FastAPI()


@app.websocket("/{way}")
async def answer(socket: WebSocket, way: str):
    call = str(uuid.uuid4())
    logger.add(FOLDER / f"each/{call}.log", level="DEBUG", filter=lambda line: line["extra"]["call"] == call)
    with logger.contextualize(call=call):
        params = FastAPIWebsocketParams(
            audio_in_enabled=True, audio_out_enabled=True, serializer=ProtobufFrameSerializer()
        )
        transport = FastAPIWebsocketTransport(socket, params)
        pipeline = Bot(ENGINES, "pipecat", transport.input(), ear=transport.output(), **WAYS[way]()).pipeline
        worker = PipelineWorker(
            pipeline, params=PipelineParams(enable_metrics=True), enable_tracing=way != "untraced"
        )

        @transport.event_handler("on_client_disconnected")
        async def hang_up(*_):
            await worker.cancel()

        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(worker)
        await socket.accept()  # only now, so that no audio waits for the models to load
        await runner.run()
    trace.get_tracer_provider().force_flush()
    (FOLDER / "ended" / call).touch()


logger.configure(handlers=[], extra={"call": "-"})
logger.add(FOLDER / "default.log", level="DEBUG")
logger.add(FOLDER / "ids.log", level="DEBUG", format=WITH_IDS)
with (FOLDER / "traces.log").open("w") as traces:
    setup_tracing("bookshop", ConsoleSpanExporter(out=traces))
    uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="error")
