"""relay.py MODE [KEY]: stands between a client, on port 5600, and the rig's adbd.

It plays the parts that Debian's adbd cannot:
  cable    passes everything on; kill it to pull the cable, or stop it for a silent loss
  locked   demands a signature from the private key in the file KEY, as a real phone does
  tls      asks for TLS, as wireless debugging does
"""

import os
import socket
import struct
import sys
import threading
from contextlib import suppress
from pathlib import Path

PORT = 5600
ADDRESS = f"127.0.0.1:{PORT}"
TOKEN, SIGNATURE = 1, 2


def packet(command, first, second, data=b""):
    word = int.from_bytes(command, "little")
    return struct.pack("<6I", word, first, second, len(data), sum(data), word ^ 0xFFFFFFFF) + data


def receive(link):
    command, first, second, size = struct.unpack("<4s3I8x", link.recv(24, socket.MSG_WAITALL))
    return command, first, second, link.recv(size, socket.MSG_WAITALL) if size else b""


def is_signed(signature, token, key_file):
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import padding, utils

    key = serialization.load_pem_private_key(Path(key_file).read_bytes(), None).public_key()
    try:
        key.verify(signature, token, padding.PKCS1v15(), utils.Prehashed(hashes.SHA1()))
    except InvalidSignature:
        return False
    return True


def authenticate(client, key_file):
    token = os.urandom(20)
    while True:
        client.sendall(packet(b"AUTH", TOKEN, 0, token))
        _, kind, _, data = receive(client)
        if kind != SIGNATURE:  # the client offers its public key, and nobody taps Allow
            receive(client)
        elif is_signed(data, token, key_file):
            return


def copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


def serve(client, mode, key_file=None):
    with client, suppress(OSError, struct.error):
        greeting = receive(client)
        if mode == "tls":
            client.sendall(packet(b"STLS", 0x01000000, 0))
            receive(client)
        if mode == "locked":
            authenticate(client, key_file)
        with socket.create_connection(("127.0.0.1", 5555)) as phone:
            for link in (client, phone):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            phone.sendall(packet(*greeting))
            threading.Thread(target=copy, args=(phone, client)).start()
            copy(client, phone)


def start(rig, *arguments):
    return rig.serve(PORT, sys.executable, "-P", __file__, *arguments)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", PORT))
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0], *sys.argv[1:])).start()
