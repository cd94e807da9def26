"""What the commands send to a control socket."""
import socket
import subprocess

from harness import BROOD, PATIENCE, encode


def test_a_command_keeps_its_standard_input_to_itself(folder):
    (folder / "brood.ini").write_text("[daemon]\ncontrol = control.sock\n")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(PATIENCE)
        listener.bind(str(folder / "control.sock"))
        listener.listen()
        with subprocess.Popen([BROOD, "health", "--timeout", "60s", "-c", folder / "brood.ini"],
                              stdin=subprocess.PIPE) as command, listener.accept()[0] as peer:
            request, descriptors, _, _ = socket.recv_fds(peer, 100, 1)
            peer.sendall(b"+ok\r\n")
            assert (request, descriptors) == (encode("HEALTH"), [])
            assert command.wait(PATIENCE) == 0
