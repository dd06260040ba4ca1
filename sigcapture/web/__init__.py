"""The browser console and the bridge for browser tills: an ordinary client of the socket."""
