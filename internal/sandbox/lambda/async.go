package lambda

import (
	"encoding/json"
	"time"

	"konverge/internal/sandbox/sqs"
	"konverge/internal/sandbox/wire"
)

// AsyncConfig says what becomes of a failed asynchronous invocation.
type AsyncConfig struct {
	Retries     int
	MaxAge      time.Duration
	OnFailure   *sqs.Queue // gets a record of the invocation
	DeadLetters *sqs.Queue // gets the bare event
}

// InvokeAsync runs the function, and again one and then two minutes after a failure.
func (f *Function) InvokeAsync(payload []byte) { f.attempt(payload, f.World.Now(), 1) }

func (f *Function) attempt(payload []byte, queued time.Time, attempt int) {
	f.Invoke(payload, nil, func(_ []byte, failure *Failure) {
		wait := time.Duration(attempt) * time.Minute
		switch {
		case failure == nil:
		case attempt > f.Async.Retries:
			f.giveUp(payload, failure, attempt, "RetriesExhausted")
		case f.World.Now().Add(wait).Sub(queued) > f.Async.MaxAge:
			f.giveUp(payload, failure, attempt, "EventAgeExceeded")
		default:
			f.World.After(wait, func() { f.attempt(payload, queued, attempt+1) })
		}
	})
}

func (f *Function) giveUp(payload []byte, failure *Failure, attempts int, condition string) {
	if q := f.Async.DeadLetters; q != nil {
		q.Send(string(payload))
	}
	if q := f.Async.OnFailure; q != nil {
		q.Send(string(wire.Marshal(wire.Object{
			"version": "1.0", "timestamp": wire.ISO(f.World.Now()),
			"requestContext": wire.Object{
				"requestId": f.World.UUID(), "functionArn": f.ARN + ":$LATEST", "condition": condition, "approximateInvokeCount": attempts,
			},
			"requestPayload":  json.RawMessage(payload),
			"responseContext": wire.Object{"statusCode": 200, "executedVersion": "$LATEST", "functionError": "Unhandled"},
			"responsePayload": failure.Payload(),
		})))
	}
}
