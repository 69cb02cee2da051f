"""A bench in words and tables, for the terminal and for its folder."""

import io
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import soundfile
from rich.console import RenderableType

from agentsim.audio.clips import Audio
from agentsim.planning.bench.figures import BenchResult, EngineFigures, TextFigures, summarise
from agentsim.planning.bench.measuring import Bench
from agentsim.records.files import to_plain, write_json, write_text, writing
from agentsim.reports.blocks import Answer, Block, Heading, Paragraph, Table, Warnings
from agentsim.reports.pages.markdown import blocks_as_markdown
from agentsim.reports.provenance import machine_in_words
from agentsim.reports.terminal import render_blocks
from agentsim.reports.wording import format_ms, in_a_list, number, percent, size


def save(bench: Bench, folder: Path) -> BenchResult:
    """Writes bench.json, bench.md and a WAV for each engine."""
    recorded = [one for one in bench.findings if one.recording and one.recording[0].samples is not None]
    result = summarise(
        bench, {one.engine.name: _save_wav(one.recording, one.engine.name, folder) for one in recorded}
    )
    write_json(folder / "bench.json", to_plain(result))
    write_text(folder / "bench.md", as_markdown(result))
    return result


def for_terminal(result: BenchResult) -> RenderableType:
    return render_blocks(_blocks(result))


def as_markdown(result: BenchResult) -> str:
    machine = result.machine
    versions = [("agentsim", f"{result.versions['agentsim']}, Python {machine['python']}, {machine['os']}")]
    for name, engine in result.engines.items():
        parts = [
            engine.model,
            *(f"{library} {version}" for library, version in (engine.versions or {}).items()),
        ]
        versions.append(
            (name, ", ".join(filter(None, [*parts, *(f"{k}={v}" for k, v in engine.settings.items())])))
        )
    return blocks_as_markdown(
        "TTS bench", [*_blocks(result), Heading("Versions"), Table(["", ""], versions, (0, 1))]
    )


def _blocks(result: BenchResult) -> Iterator[Block]:
    measured = {name: engine for name, engine in result.engines.items() if engine.rtf is not None}
    if timed := sorted((one.first_audio_ms, name) for name, one in measured.items() if one.first_audio_ms):
        each = in_a_list([f"{format_ms(ms)} on {name}" for ms, name in timed])
        yield Answer(f"For {result.first_audio_characters:,} characters, the first audio comes after {each}.")
    if result.basis == "predicted":
        yield Paragraph("Predicted from modelled engines; nothing was measured.")
    else:
        yield Paragraph(f"Measured on {machine_in_words(result.machine)}.")

    yield Heading("By length of text")
    yield Table(
        ["engine", "chars", "audio", "time", "range", "RTF", "first audio", "chars/s"],
        [
            _text_row("" if index else name, text)
            for name, one in measured.items()
            for index, text in enumerate(one.texts)
        ],
    )
    runs = (
        "the finished runs"
        if result.interrupted or any(warning.code == "budget_spent" for warning in result.warnings)
        else "one run"
        if result.runs == 1
        else f"{result.runs} runs"
    )
    yield Paragraph(
        f"Medians of {runs} after a warm-up, each text sent whole. RTF is time over audio: lower is faster."
    )

    yield Heading("One stream")
    yield Table(
        [
            "engine",
            "runs on",
            "mean\nRTF",
            "first\naudio",
            "chars/s",
            "fixed\ncost",
            "leading\nsilence",
            "peak\nmemory",
        ],
        [_engine_row(name, engine) for name, engine in measured.items()],
    )
    note = f"First audio is for the text of {result.first_audio_characters:,} characters."
    if any(engine.threads and engine.kind != "modelled" for engine in measured.values()):
        note += (
            " xN is threads. Here an engine has all the cores unless you --set threads=N, while in a call it "
            "shares them with ASR and the LLM."
        )
    yield Paragraph(note)

    if streamed := {name: engine for name, engine in measured.items() if engine.streams}:
        yield Heading("Continuous streams")
        yield Table(
            [
                "engine",
                "streams",
                "first audio\nmedian",
                "worst",
                "replies\nstuttered",
                "longest\ngap",
                "failed",
                "audio\ns/s",
            ],
            [row for name, engine in streamed.items() for row in _stream_rows(name, engine)],
        )
        yield Paragraph("\n".join(_smoothness(name, engine) for name, engine in streamed.items()))

    left_out = [f"{name} was left out: {one.error}" for name, one in result.engines.items() if one.error]
    if problems := [*left_out, *(warning.message for warning in result.warnings)]:
        yield Warnings(problems)


def _text_row(name: str, text: TextFigures) -> list[str]:
    times = [time for time in text.times_ms if time]
    return [
        name,
        f"{text.characters:,}",
        format_ms(text.audio_ms),
        "failed" if text.error else format_ms(text.time_ms),
        percent((max(times) - min(times)) / text.time_ms if len(times) > 1 and text.time_ms else None),
        number(text.rtf, "{:.3f}"),
        format_ms(text.first_audio_ms),
        number(text.chars_per_second, "{:,.1f}"),
    ]


def _engine_row(name: str, engine: EngineFigures) -> list[str]:
    local = f"{engine.device} x{engine.threads}"
    fixed, error, on_card = engine.fixed_ms, engine.fixed_error_ms, engine.peak_gpu_memory_mb
    return [
        name,
        "server" if engine.server else "modelled" if engine.kind == "modelled" else local,
        number(engine.rtf, "{:.3f}"),
        format_ms(engine.first_audio_ms),
        number(engine.chars_per_second, "{:,.1f}"),
        format_ms(fixed) if error is None or error < 0.5 else f"{fixed:,.0f}±{error:,.0f} ms",
        format_ms(engine.leading_silence_ms),
        size(engine.peak_memory_mb) + (f", {size(on_card)} GPU" if on_card else ""),
    ]


def _stream_rows(name: str, engine: EngineFigures) -> Iterator[list[str]]:
    for index, streams in enumerate(engine.streams):
        yield [
            "" if index else name,
            f"{streams.concurrency:,}",
            *map(format_ms, streams.first_audio_ms.values()),
            f"{streams.stuttered:,}/{streams.replies:,}",
            format_ms(streams.longest_underrun_ms),
            f"{streams.failed:,}",
            number(streams.audio_per_second, "{:,.1f}"),
        ]


def _smoothness(name: str, engine: EngineFigures) -> str:
    smooth = engine.smooth_streams
    if not (rough := next((streams for streams in engine.streams if not streams.smooth), None)):
        return f"{name} is smooth at {smooth:,}, the most tried."
    trouble = f"{'stutters' if rough.stuttered else 'fails'} at {rough.concurrency:,}"
    return (
        f"{name} is smooth at {smooth:,} and {trouble}." if smooth else f"{name} {trouble}, the fewest tried."
    )


def _save_wav(chunks: list[Audio], name: str, folder: Path) -> str:
    # Two names may come to the same file name, and the folder may hold recordings of the user's own.
    stem = re.sub(r"[^\w.-]", "-", name)[:80]
    paths = (folder / f"{stem}{f'-{attempt}' if attempt > 1 else ''}.wav" for attempt in count(1))
    path, wav = next(path for path in paths if not path.exists()), io.BytesIO()
    samples = np.concatenate([chunk.samples for chunk in chunks if chunk.samples is not None])
    soundfile.write(wav, samples, chunks[0].rate, format="WAV")
    with writing(path):
        path.write_bytes(wav.getvalue())
    return path.name
