package scenario

import (
	"testing"
	"time"

	"konverge/internal/resource"
	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
)

// The first release kept no baseline and no Before. It wrote twice, and then stalled.
func TestWhatTheFirstReleaseLeftStalledRecovers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, stored string
		neverReady   bool
		want         string
	}{
		{"a known form", "alerts", false, "Ready"},
		{"any rewriting of a create", "something else", true, "Ready"},
		{"an update that may not have worked", "something else", false, "NotConverging"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, sandbox.Options{})
			w.Upload("t.yaml", Manifest("LogsLogGroup", "g", "{logGroupName: g, kmsKeyId: 'arn:aws:kms:us-east-1:123456789012:key/alerts'}"))
			w.Settle()
			w.Must(w.CloudControl().Edit(cloudcontrol.Home("AWS::Logs::LogGroup"), "g", func(model cloudcontrol.Model) { model["KmsKeyId"] = c.stored }))
			entry, err := w.Store.Get(ctx, w.Record("LogsLogGroup/g").Key)
			w.Must(err)
			difference := resource.Difference{Path: "kmsKeyId", Change: "Modify", Found: c.stored, Wanted: entry.Applied.Model["KmsKeyId"], Recreation: "Never"}
			entry.Written = &resource.Written{Verb: resource.VerbUpdate, At: w.Now().Add(-48 * time.Hour), Tries: 2, Fixes: resource.Digest([]resource.Difference{difference})}
			entry.ChangeSinceReady = resource.VerbUpdate
			if c.neverReady {
				entry.ChangeSinceReady = resource.VerbCreate
			}
			entry.SetState(resource.NotConverging, "AWS accepted the change but still differs", w.Now())
			w.Must(w.Store.Save(ctx, entry))
			w.Changes()

			w.Advance(time.Hour)
			w.Expect("LogsLogGroup/g", c.want)
			if changes := w.Changes(); len(changes) > 0 {
				t.Errorf("konverge did %v", changes)
			}
		})
	}
}

func TestCrashSweepOfAGroupAndItsSeparateRule(t *testing.T) {
	t.Parallel()
	group := func(port string) string {
		return Manifest("EC2SecurityGroup", "g", "{groupDescription: g, securityGroupIngress: [{ipProtocol: tcp, fromPort: "+port+", toPort: "+port+", cidrIp: 10.0.0.0/8}]}") +
			Manifest("EC2SecurityGroupIngress", "db", `{groupId: "${{ EC2SecurityGroup/g.status.groupId }}", ipProtocol: tcp, fromPort: 5432, toPort: 5432, cidrIp: 10.0.0.0/8}`)
	}
	CrashSweep(t, LifeCycle{Before: upload("g.yaml", group("443")), Run: upload("g.yaml", group("8443"))})
}

func TestCrashSweepOfARewrittenValue(t *testing.T) {
	t.Parallel()
	CrashSweep(t, LifeCycle{Run: upload("n.yaml", Manifest("NeptuneDBCluster", "n", `{dbClusterIdentifier: n, engineVersion: "1.3"}`))})
}
