"""A model of the state rules and event queue of UnifiedPOS, to hold the service against."""

from tests.integrations.javapos import Code


class StateRules:
    """Each method is the control's of that name, and gives the error code, if any."""

    claimed = enabled = data_events = frozen = auto_disable = False
    capture = None
    queued = 0

    def claim(self, timeout):
        self.claimed = True

    def release(self):
        if not self.claimed:
            return Code.ILLEGAL
        self.setDeviceEnabled(False)
        self.claimed, self.queued = False, 0
        return None

    def setDeviceEnabled(self, enabled):
        if enabled and not self.claimed:
            return Code.NOTCLAIMED
        self.enabled, self.capture = enabled, self.capture if enabled else None
        return None

    def setDataEventEnabled(self, enabled):
        self.data_events = enabled

    def setFreezeEvents(self, frozen):
        self.frozen = frozen

    def setAutoDisable(self, auto_disable):
        self.auto_disable = auto_disable

    def beginCapture(self, form):
        if self.enabled:
            self.capture = "running"
        return self._refusal()

    def endCapture(self):
        refusal = self._refusal() or (None if self.capture else Code.NOEXIST)
        self.queued -= self.capture == "queued"
        self.capture = None
        return refusal

    def clearInput(self):
        self.queued = 0
        if self.capture == "queued":
            self.capture = "running"
        return None if self.claimed else Code.NOTCLAIMED

    def press_ok(self):
        """The customer ends the capture on the pad."""
        self.capture, self.queued = "queued", self.queued + 1
        if self.auto_disable:
            self.setDeviceEnabled(False)

    def delivers(self):
        """Whether an event is due, which then leaves the queue."""
        if not (self.queued and self.data_events and not self.frozen):
            return False
        self.queued, self.data_events = self.queued - 1, False
        if self.capture == "queued" and not self.queued:
            self.capture = "delivered"
        return True

    def _refusal(self):
        return None if self.enabled else Code.DISABLED if self.claimed else Code.NOTCLAIMED
