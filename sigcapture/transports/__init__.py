"""Where the bytes come from: serial ports, hidraw, libusb and evdev."""
