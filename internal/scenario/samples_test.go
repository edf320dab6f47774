package scenario

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"konverge/internal/api"
	"konverge/internal/handler"
	"konverge/internal/resource"
	"konverge/internal/sandbox"
)

func sampleEvent(t *testing.T, name string) []byte {
	data, err := os.ReadFile("../../events/" + name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// TestSampleEvents puts the files of events/ through the shipped rules, with S3's own events and the schedule off.
func TestSampleEvents(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	unannounced := func(change func()) {
		w.AddFault(sandbox.Fault{On: sandbox.OnEvent, Mode: sandbox.Drop})
		change()
		w.Advance(0)
		w.ClearFaults()
	}
	emit := func(name string) {
		var event sandbox.Event
		w.Must(json.Unmarshal(sampleEvent(t, name), &event))
		w.Mark()
		w.Emit(event)
		w.Advance(3 * time.Second)
	}
	unannounced(func() { w.Upload("app/jobs.yaml", Manifest("SQSQueue", "jobs", `{queueName: jobs}`)) })
	emit("object-created")
	w.Expect("SQSQueue/jobs", "Created")

	if emit("reconcile-requested"); w.Count("cloudcontrol:GetResource$") != 1 {
		t.Fatal("Reconcile Requested caused no read")
	}
	if emit("stack-status-change"); w.Count("wake:dynamodb") != 1 || w.Count("reconcile") != 0 {
		t.Fatal("the event of somebody else's stack must be looked up and dropped")
	}

	pause := api.Request{Version: 1, ID: "0a1b2c3d4e5f", Verb: api.Pause, Namespace: "default", ExpiresAfterSeconds: 60, All: true}
	unannounced(func() { w.ask(pause.Key(), pause) })
	emit("request-created")
	w.Expect("SQSQueue/jobs", "Paused")

	unannounced(func() { w.Remove("app/jobs.yaml") })
	if emit("object-deleted"); w.Record("SQSQueue/jobs").Declared() {
		t.Fatal("Object Deleted undeclared nothing")
	}
}

// TestSampleInvocations gives the other samples straight to their handlers.
func TestSampleInvocations(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	queue := "https://sqs.us-east-1.amazonaws.com/123456789012/konverge-"
	environment := map[string]string{
		"DEPLOYMENT": "konverge", "TABLE": "konverge", "MANIFEST_BUCKET": w.Manifests.Name, "STATE_BUCKET": w.StateBucket.Name,
		"WORK_QUEUE": queue + "work", "BACKGROUND_QUEUE": queue + "background", "STATE_MACHINE": "unused", "DEFAULT_ROLE": "unused",
		"DELETION_GRACE_SECONDS": "300", "MAX_DELETIONS": "10",
	}
	var log lockedBuffer
	runtime := handler.Runtime{AWS: w.AWS(), Now: w.Now, Rand: rand.Reader, Log: &log, Parallelism: 2, Getenv: func(name string) string {
		return environment[strings.TrimPrefix(name, "KONVERGE_")]
	}}
	for _, c := range []struct {
		sample   string
		function handler.Factory
		want     string
	}{
		{"work-queue", handler.Reconcile, `{"batchItemFailures":[{"itemIdentifier":"bad"}]}`},
		{"poll", handler.Poll, `"done":true`},
		{"schedule", handler.Sweep, `null`},
	} {
		function, err := c.function(runtime)
		w.Must(err)
		reply, err := function.Invoke(ctx, sampleEvent(t, c.sample))
		if err != nil || !strings.Contains(string(reply), c.want) {
			t.Errorf("%s gave %s, %v; want %s", c.sample, reply, err, c.want)
		}
	}
	if want := `"Overdue":0,"Stalled":0,"_aws":{"Timestamp":`; !strings.Contains(log.text.String(), want) {
		t.Errorf("the sweep logged no metrics: %s", log.text.String())
	}

	delete(environment, "TABLE")
	runtime.Log = io.Discard
	if _, err := handler.Ingest(runtime); err == nil || !strings.Contains(err.Error(), "KONVERGE_TABLE") {
		t.Errorf("a missing variable gave %v", err)
	}
}

func (w *World) ask(key string, r api.Request) {
	_, err := w.StateBucket.Put(ctx, key, resource.Encode(r), nil)
	w.Must(err)
}
