package program

import (
	"context"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// NotifySystemd tells systemd that the program is ready, and then feeds its
// watchdog whenever alive reports true. It returns when ctx ends. Outside
// systemd it has no effect.
func NotifySystemd(ctx context.Context, alive func() bool) {
	// If a message is lost, systemd's own time-outs report it.
	notify := func(state string) { _, _ = daemon.SdNotify(false, state) }
	notify(daemon.SdNotifyReady)
	defer notify(daemon.SdNotifyStopping)

	timeout, _ := daemon.SdWatchdogEnabled(false)
	ticks := time.Tick(timeout / 3) // Nil, and so silent, without a watchdog.
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if alive() {
				notify(daemon.SdNotifyWatchdog)
			}
		}
	}
}
