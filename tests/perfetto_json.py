"""Prints the track events of a Perfetto trace as JSON lines, by Perfetto's own definitions."""

import json
import sys
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent


def value(annotation):
    field = annotation.WhichOneof("value")
    if field == "pointer_value":
        return hex(annotation.pointer_value)
    if field:
        return getattr(annotation, field)
    if annotation.array_values:
        return [value(element) for element in annotation.array_values]
    return {entry.name: value(entry) for entry in annotation.dict_entries}


def main():
    trace = Trace.FromString(Path(sys.argv[1]).read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    if trace.ByteSize() != size:
        sys.exit("the trace has fields that Perfetto does not know")
    tracks = {}
    for packet in trace.packet:
        if packet.HasField("track_descriptor"):
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor.name
            continue
        event = packet.track_event
        line = {
            "time_ns": packet.timestamp,
            "track": tracks[event.track_uuid],
            "type": TrackEvent.Type.Name(event.type).removeprefix("TYPE_"),
            "name": event.name,
            "names": [annotation.name for annotation in event.debug_annotations],
            "values": [value(annotation) for annotation in event.debug_annotations],
        }
        print(json.dumps(line))


main()
