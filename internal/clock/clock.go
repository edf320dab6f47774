// Package clock waits in real time. The sandbox has a clock of its own.
package clock

import (
	"context"
	"time"
)

// Sleep waits for the delay, or until the context ends.
func Sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}
