package sqs

import (
	"crypto/md5"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"konverge/internal/sandbox/sim"
	"konverge/internal/sandbox/wire"
)

// Queue is a standard queue in the home account.
type Queue struct {
	Name                         string
	Delay, Visibility, Retention time.Duration
	DeadLetters                  *Queue
	MaxReceives                  int
	// OnVisible is called when a message can be received.
	OnVisible func()

	world    *sim.World
	messages map[string]*Message // visible or not, by id
	visible  []*Message          // may still hold deleted messages
	sequence int
}

// Message is a message on a queue.
type Message struct {
	Queue, ID, Body string
	Sent            time.Time
	Receives        int
	Receipt         string
	Lineage         wire.Lineage

	sequence      int
	firstReceived time.Time
	hidden        *sim.Timer // nil while visible
}

// ARN returns the queue's ARN.
func (q *Queue) ARN() string {
	return "arn:aws:sqs:" + sim.HomeRegion + ":" + sim.HomeAccount + ":" + q.Name
}

// URL returns the queue's URL.
func (q *Queue) URL() string {
	return "https://sqs." + sim.HomeRegion + ".amazonaws.com/" + sim.HomeAccount + "/" + q.Name
}

// Send adds a message that is visible at once.
func (q *Queue) Send(body string) {
	q.add(&Message{ID: q.world.UUID(), Body: body, Sent: q.world.Now()}, 0)
}

func (q *Queue) add(m *Message, delay time.Duration) {
	q.sequence++
	m.Queue, m.sequence, q.messages[m.ID] = q.Name, q.sequence, m
	q.hide(m, delay)
}

func (q *Queue) hide(m *Message, d time.Duration) {
	m.hidden = q.world.After(d, func() {
		m.hidden, q.visible = nil, append(q.visible, m)
		if q.OnVisible != nil {
			q.OnVisible()
		}
	})
}

// Waiting returns about how many messages can be received.
func (q *Queue) Waiting() int { return len(q.visible) }

// Receive returns up to limit messages and hides them for the given time.
func (q *Queue) Receive(limit int, visibility time.Duration) (batch []Message) {
	now := q.world.Now()
	for len(q.visible) > 0 && len(batch) < limit {
		m := q.visible[0]
		q.visible = q.visible[1:]
		switch {
		case q.messages[m.ID] != m:
		case now.Sub(m.Sent) > q.Retention:
			q.Delete(m.ID)
		case q.DeadLetters != nil && m.Receives >= q.MaxReceives:
			q.Delete(m.ID)
			q.DeadLetters.add(m, 0)
		default:
			if m.Receives++; m.Receives == 1 {
				m.firstReceived = now
			}
			m.Receipt = m.ID + "/" + strconv.Itoa(m.Receives)
			q.hide(m, visibility)
			batch = append(batch, *m)
		}
	}
	return batch
}

// Delete removes a message, if it is still there.
func (q *Queue) Delete(id string) {
	if m, ok := q.messages[id]; ok {
		m.hidden.Stop()
		delete(q.messages, id)
	}
}

// Messages returns every message, visible or not, oldest first.
func (q *Queue) Messages() (all []Message) {
	for _, m := range slices.SortedFunc(maps.Values(q.messages), func(a, b *Message) int { return a.sequence - b.sequence }) {
		all = append(all, *m)
	}
	return all
}

// Digest returns the MD5 of the body, which SDKs verify.
func (m *Message) Digest() string { return fmt.Sprintf("%x", md5.Sum([]byte(m.Body))) }

// Attributes returns the system attributes of a received message.
func (m *Message) Attributes() map[string]string {
	return map[string]string{
		"ApproximateReceiveCount":          strconv.Itoa(m.Receives),
		"SentTimestamp":                    strconv.FormatInt(m.Sent.UnixMilli(), 10),
		"ApproximateFirstReceiveTimestamp": strconv.FormatInt(m.firstReceived.UnixMilli(), 10),
		"SenderId":                         sim.HomeAccount,
	}
}
