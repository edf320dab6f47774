package resource

import (
	"errors"
	"fmt"
	"time"
)

// Blocked is the error that ends a step in a named state.
type Blocked struct {
	Reason  Reason
	Message string
	Blocker Blocker
	// Recheck is when to look again unprompted. Zero leaves it to the next
	// change or drift check.
	Recheck time.Duration
	// Gradual makes Recheck the limit of a wait that starts short and grows with the state's age.
	Gradual bool
	// Until is when the state is known to end, in place of a Recheck.
	Until time.Time
}

// Block returns a Blocked with a formatted message.
func Block(reason Reason, format string, args ...any) *Blocked {
	return &Blocked{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// By sets the cause.
func (b *Blocked) By(blocker Blocker) *Blocked {
	b.Blocker = blocker
	return b
}

// After sets Recheck.
func (b *Blocked) After(recheck time.Duration) *Blocked {
	b.Recheck = recheck
	return b
}

// Within sets a Gradual Recheck, for a wait whose end nothing announces.
func (b *Blocked) Within(limit time.Duration) *Blocked {
	b.Recheck, b.Gradual = limit, true
	return b
}

func (b *Blocked) Error() string { return string(b.Reason) + ": " + b.Message }

// AsBlocked finds the Blocked in an error, if it has one.
func AsBlocked(err error) (*Blocked, bool) { return errors.AsType[*Blocked](err) }
