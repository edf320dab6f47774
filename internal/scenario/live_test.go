package scenario

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"konverge/internal/client"
	"konverge/internal/live"
	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
)

func (w *World) liveOptions(out *strings.Builder) live.Options {
	env := w.Env("")
	return live.Options{
		Deployment: "konverge", Account: "123456789012", Consent: "yes", AWS: env.AWS, Clock: client.Clock{Now: env.Now, Sleep: env.Sleep}, Out: out,
	}
}

func TestTheLiveSuiteCleansUp(t *testing.T) {
	for name, c := range map[string]struct {
		conflicts, reruns, broken bool
		interruptAfter            time.Duration
		lagging                   bool
		want                      string
	}{
		"it passes":           {lagging: true, want: "a repeat with the first request"},
		"a repeat conflicts":  {conflicts: true, want: "a repeat with ClientTokenConflictException"},
		"a failure is rerun":  {reruns: true, want: "FAIL  the token of a failed request"},
		"a check fails":       {broken: true, want: "FAIL  an edit"},
		"it is interrupted":   {interruptAfter: time.Second, want: "FAIL  an upload"},
		"it is ended at once": {interruptAfter: time.Nanosecond, want: "FAIL  an upload"},
	} {
		t.Run(name, func(t *testing.T) {
			if slowdown > 1 && c.conflicts {
				t.Skip("a whole run is slow under the race detector")
			}
			t.Parallel()
			w := NewWorld(t, sandbox.Options{ReplayConflicts: c.conflicts, RerunsFailures: c.reruns, Parameters: shortGrace})
			if c.lagging {
				w.AddFault(sandbox.Fault{Caller: "client", Operation: "GetResourceRequestStatus", Code: "RequestTokenNotFoundException", Count: 1})
				w.AddFault(sandbox.Fault{Caller: "client", Operation: "GetResource", Code: "ResourceNotFoundException", Count: 1})
			}
			if c.broken {
				w.CloudControl().Fail(cloudcontrol.Script{Operation: "UPDATE", Code: "InvalidRequest"})
			}
			var out strings.Builder
			options, began := w.liveOptions(&out), w.Now()
			run, interrupt := context.WithCancel(ctx)
			defer interrupt()
			options.Clock.Sleep = func(ctx context.Context, delay time.Duration) error {
				if w.Advance(delay); c.interruptAfter > 0 && w.Now().Sub(began) > c.interruptAfter {
					interrupt()
				}
				return ctx.Err()
			}
			err := live.Run(run, options)
			if (err != nil) != strings.HasPrefix(c.want, "FAIL") || !strings.Contains(out.String(), c.want) || !strings.Contains(out.String(), "ok    removing") {
				t.Fatalf("%v\n%s", err, &out)
			}
			files, err := w.Manifests.List(ctx, "")
			if err != nil || len(files)+len(w.Resources(""))+len(w.Stacks())+len(w.Records()) > 0 {
				t.Fatalf("it left %v %v %v, %v", files, w.Resources(""), w.Stacks(), err)
			}
		})
	}
}

func TestTheLiveSuiteRefuses(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	offline := func(context.Context) (aws.Config, error) {
		return aws.Config{}, errors.New("it looked for credentials")
	}
	for name, change := range map[string]func(*live.Options){
		"no consent":      func(o *live.Options) { o.Consent, o.AWS = "1", offline },
		"no deployment":   func(o *live.Options) { o.Deployment, o.AWS = "", offline },
		"no account":      func(o *live.Options) { o.Account, o.AWS = "", offline },
		"another account": func(o *live.Options) { o.Account = "210987654321" },
		"a default provider": func(*live.Options) {
			w.Upload("p.yaml", Manifest("AWSProvider", "far", `{roleArn: "arn:aws:iam::555555555555:role/far", default: true}`))
			w.Settle()
		},
	} {
		options := w.liveOptions(&strings.Builder{})
		change(&options)
		start := len(w.Calls())
		if err := live.Run(ctx, options); !errors.Is(err, live.ErrRefused) || slices.ContainsFunc(w.CallsSince(start), func(call sandbox.Call) bool { return call.Write }) {
			t.Errorf("with %s it gave %v, or wrote", name, err)
		}
		w.Remove("p.yaml")
		w.Settle()
	}
}
