"""Does what the Pod's name asks for, and writes what it saw into an annotation."""

import os
import socket
import sys
import time

import adds
from stile_policy import ImagePrefix, ImageRefused, Quantity, Review

calls = 0


def attempt(action: str, review: Review) -> object:
    global calls
    calls += 1
    match action:
        case "print":
            print("said on stdout", flush=True)
            print("said on stderr", file=sys.stderr, flush=True)
        case "clock":
            return time.time() > 1e9
        case "random":
            return os.urandom(16).hex()
        case "sleep":
            time.sleep(3600)
        case "file":
            return os.listdir("/")
        case "socket":
            return socket.socket()
        case "sdk":
            containers = review.pod().spec.get("containers")
            first = containers.items()[0]
            image, cpu = first.get("image").image(), first.get("resources", "limits", "cpu").quantity()
            review.log("said through the SDK")
            review.remove(first.get("tty"))
            review.remove(first.get("stdin"))
            review.insert(containers, 0, {"name": "before", "image": image})
            review.append(containers, {"name": "after", "image": image})
            return f"{cpu + Quantity.parse('0.2')} {'official' if ImagePrefix.parse('nginx').matches(image) else ''}"
        case "lookup":
            labels, having = {"matchLabels": {"tier": "gold"}}, ("/data/*", "yes")
            found = review.lookup("ConfigMap", namespace="shop", labels=labels, having=having, fields=["/metadata"])
            return " ".join(f"{one.get('metadata', 'name').string()}:{len(one.entries())}" for one in found)
        case "verify":
            pod = review.pod()
            key = pod.metadata.get("annotations", "key").string()
            try:
                return review.verify_image(pod.containers()[0].get("image").image(), {"keys": [key]})
            except ImageRefused as refusal:
                return f"refused: {refusal}"
    return calls


def mutate(settings: adds.Settings, review: Review) -> None:
    metadata = review.pod().metadata
    if metadata.get("name").string() == "adds":
        adds.mutate(settings, review)
    elif metadata.get("name").string() != "web":
        review.set(metadata.get("annotations", "saw"), str(attempt(metadata.get("name").string(), review)))
