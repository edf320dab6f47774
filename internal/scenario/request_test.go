package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"konverge/internal/api"
	"konverge/internal/resource"
	"konverge/internal/sandbox"
)

func (w *World) newRequest(verb api.Verb, namespace string, names ...string) api.Request {
	r := api.Request{Version: 1, ID: fmt.Sprintf("request-%08d", len(w.Calls())), Verb: verb, Namespace: namespace, Caller: "tester", ExpiresAfterSeconds: 120}
	for _, name := range names {
		record := w.Record(name)
		item := api.Item{Key: record.Key, Generation: record.Generation}
		if record.Approval != nil {
			item.Digest = record.Approval.Digest
		}
		r.Items = append(r.Items, item)
	}
	return r
}

func (w *World) reply(r api.Request) api.Reply {
	object, err := w.StateBucket.Get(ctx, r.ReplyKey(), "", api.MaxSize)
	w.Must(err)
	reply, err := resource.Decode[api.Reply](object.Data)
	w.Must(err)
	return reply
}

// Answer makes a request and waits for its reply.
func (w *World) Answer(r api.Request) api.Reply {
	w.ask(r.Key(), r)
	w.Advance(5 * time.Second)
	return w.reply(r)
}

func expectRefused(t *testing.T, reply api.Reply, why string) {
	t.Helper()
	said := reply.Error
	for _, result := range reply.Results {
		said += result.Refused
	}
	if !strings.Contains(said, why) {
		t.Fatalf("the reply is %+v, not a refusal with %q", reply, why)
	}
}

func TestAStaleRequestIsRefused(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	push := func(delay int) {
		w.Upload("q.yaml", Manifest("SQSQueue", "q", fmt.Sprintf(`{queueName: q, delaySeconds: %d}`, delay), "approval: always"))
		w.Advance(time.Second)
	}
	push(1)
	approve, forget := w.newRequest(api.Approve, "default", "SQSQueue/q"), w.newRequest(api.Forget, "default", "SQSQueue/q")
	push(2)
	expectRefused(t, w.Answer(approve), "no longer the one that was shown")
	expectRefused(t, w.Answer(forget), "has changed")
	expectRefused(t, w.Answer(w.newRequest(api.Forget, "default", "SQSQueue/q")), "still declares it")

	// The listing finds a request whose event was lost: too late for one, and after its resume for another.
	expired, pause := w.newRequest(api.Approve, "default", "SQSQueue/q"), w.newRequest(api.Pause, "default", "SQSQueue/q")
	pause.ExpiresAfterSeconds = 3600
	w.AddFault(sandbox.Fault{On: sandbox.OnEvent, Source: "aws.s3", Mode: sandbox.Drop, Count: 2})
	w.ask(expired.Key(), expired)
	w.ask(pause.Key(), pause)
	w.Advance(2 * time.Second)
	w.Answer(w.newRequest(api.Resume, "default", "SQSQueue/q"))
	w.Advance(8 * time.Minute)
	expectRefused(t, w.reply(expired), "expired")
	expectRefused(t, w.reply(pause), "later pause or resume")
	w.Expect("SQSQueue/q", "AwaitingApproval")
	if left, err := w.StateBucket.List(ctx, api.Prefix); err != nil || len(left) > 0 {
		t.Fatalf("requests left: %v, %v", left, err)
	}
}

func TestARequestIsActedOnOnce(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	w.Fault(sandbox.Fault{Operation: "CreateResource", Code: "ValidationException"})
	w.Upload("q.yaml", Manifest("SQSQueue", "q", `{queueName: q}`))
	w.Advance(time.Second)

	// Its function dies before the reply, its event comes twice, and it is uploaded again.
	retry := w.newRequest(api.Retry, "default", "SQSQueue/q")
	w.Fault(sandbox.Fault{Caller: "request", Operation: "PutObject", Mode: sandbox.Crash, Count: 1})
	w.Fault(sandbox.Fault{On: sandbox.OnEvent, Mode: sandbox.Duplicate, Delay: 10 * time.Second, Count: 1})
	w.ask(retry.Key(), retry)
	w.Advance(90 * time.Second)
	w.Answer(retry)
	if got := w.Count("CreateResource"); got != 2 {
		t.Fatalf("%d creates were sent, not the first and one retry", got)
	}
	if got := strings.Count(history(w.Record("SQSQueue/q")), "RetryRequested by tester"); got != 1 {
		t.Fatalf("the history has the request %d times", got)
	}
}

func TestARequestReachesOnlyWhatItsKeyAllows(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	w.Upload("q.yaml", Manifest("SQSQueue", "q", `{queueName: q}`, "approval: always"))
	w.Advance(time.Second)
	expectRefused(t, w.Answer(w.newRequest(api.Approve, "tenant", "SQSQueue/q")), "cannot name")

	approve := w.newRequest(api.Approve, "default", "SQSQueue/q")
	w.ask(strings.Replace(approve.Key(), "/approve/", "/plan/", 1), approve)
	w.Advance(time.Second)
	expectRefused(t, w.reply(approve), "those of its key")

	for _, key := range []string{"q.yaml", "namespaces/other/q.yaml", "namespaces/tenant"} {
		plan := w.newRequest(api.Plan, "tenant")
		plan.Removed = []string{key}
		expectRefused(t, w.Answer(plan), "only files under namespaces/tenant/")
	}
	w.Expect("SQSQueue/q", "AwaitingApproval")
}
