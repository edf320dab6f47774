package sqs

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"konverge/internal/sandbox/wire"
)

const (
	maxMessageBytes = 1 << 20
	maxDelay        = 15 * time.Minute
)

var entryID = regexp.MustCompile(`^[\w-]{1,80}$`)

type outgoing struct {
	MessageBody  string
	DelaySeconds *int
}

func (s *Service) send(r *wire.Request, q *Queue, in outgoing) (wire.Object, error) {
	delay := secondsOr(in.DelaySeconds, q.Delay)
	forbidden := func(c rune) bool { return c < ' ' && c != '\t' && c != '\n' && c != '\r' || c == 0xfffe || c == 0xffff }
	switch {
	case in.MessageBody == "":
		return nil, wire.Errorf("MissingParameter", "The request must contain the parameter MessageBody.")
	case len(in.MessageBody) > maxMessageBytes:
		return nil, wire.Errorf("InvalidParameterValue", "Message must be shorter than %d bytes.", maxMessageBytes)
	case strings.ContainsFunc(in.MessageBody, forbidden):
		return nil, wire.Errorf("InvalidMessageContents", "The message contains characters outside the allowed set.")
	case delay < 0 || delay > maxDelay:
		return nil, wire.Errorf("InvalidParameterValue", "Value %.0f for parameter DelaySeconds is invalid. Reason: DelaySeconds must be >= 0 and <= 900.", delay.Seconds())
	}
	m := Message{ID: s.world.UUID(), Body: in.MessageBody, Sent: s.world.Now(), Lineage: r.Lineage}
	for i, extra := range s.Deliveries(r, q.Name, m.Body) {
		delivered := m
		if i > 0 {
			delivered.ID = s.world.UUID()
		}
		q.add(&delivered, delay+extra)
	}
	return wire.Object{"MessageId": m.ID, "MD5OfMessageBody": m.Digest()}, nil
}

type sendInput struct {
	outgoing
	QueueURL string
}

func (s *Service) sendMessage(r *wire.Request, in *sendInput) (wire.Object, error) {
	q, err := s.queue(r, in.QueueURL, "SendMessage")
	if err != nil {
		return nil, err
	}
	return s.send(r, q, in.outgoing)
}

type batchInput struct {
	QueueURL string
	Entries  []struct {
		outgoing
		ID string
	}
}

func (in *batchInput) check() error {
	ids, size := map[string]bool{}, 0
	for _, entry := range in.Entries {
		if !entryID.MatchString(entry.ID) {
			return wire.Errorf("InvalidBatchEntryId", "A batch entry id can only contain alphanumeric characters, hyphens and underscores. It can be at most 80 letters long.")
		}
		ids[entry.ID], size = true, size+len(entry.MessageBody)
	}
	switch {
	case len(in.Entries) == 0:
		return wire.Errorf("EmptyBatchRequest", "There should be at least one SendMessageBatchRequestEntry in the request.")
	case len(in.Entries) > maxBatch:
		return wire.Errorf("TooManyEntriesInBatchRequest", "Maximum number of entries per request are 10. You have sent %d.", len(in.Entries))
	case len(ids) < len(in.Entries):
		return wire.Errorf("BatchEntryIdsNotDistinct", "Two or more batch entries in the request have the same Id.")
	case size > maxMessageBytes:
		return wire.Errorf("BatchRequestTooLong", "Batch requests cannot be longer than %d bytes.", maxMessageBytes)
	}
	return nil
}

func (s *Service) sendBatch(r *wire.Request, in *batchInput) (wire.Object, error) {
	q, err := s.queue(r, in.QueueURL, "SendMessage")
	if err != nil {
		return nil, err
	}
	if err := in.check(); err != nil {
		return nil, err
	}
	successful, failed := []wire.Object{}, []wire.Object{}
	for _, entry := range in.Entries {
		failure := s.Reject(r, entry.MessageBody)
		if failure == nil {
			sent, err := s.send(r, q, entry.outgoing)
			if err == nil {
				successful = append(successful, sent.With("Id", entry.ID))
				continue
			}
			failure = wire.AsError(err)
		}
		failed = append(failed, wire.Object{
			"Id": entry.ID, "Code": failure.Code, "Message": failure.Message, "SenderFault": failure.Status < http.StatusInternalServerError,
		})
	}
	return wire.Object{"Successful": successful, "Failed": failed}, nil
}
