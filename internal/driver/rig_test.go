package driver_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"konverge/internal/driver"
	"konverge/internal/driver/cloudcontrol"
	"konverge/internal/driver/redact"
	"konverge/internal/driver/stack"
	"konverge/internal/driver/stackset"
	"konverge/internal/driver/template"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/sandbox"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

// account is a sandbox with no deployment in it.
type account struct {
	*sandbox.Sandbox
	t     *testing.T
	calls int
}

func newAccount(t *testing.T) *account {
	t.Parallel()
	box, err := sandbox.New(sandbox.Options{
		Virtual: true, Latency: time.Second, Schemas: schema.Builtin(), Template: []byte("Resources: {Unused: {Type: AWS::SQS::Queue}}"),
	})
	check(t, err)
	t.Cleanup(box.Close)
	return &account{Sandbox: box, t: t}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (a *account) cloudFormation() *cloudformation.Client {
	return cloudformation.NewFromConfig(a.AWS())
}

type noShelf struct{}

func (noShelf) Schema(context.Context, string) (string, time.Time, error) {
	return "", time.Time{}, nil
}
func (noShelf) KeepSchema(context.Context, string, string, time.Time) error { return nil }

// managed stands in for the engine's work on one resource. It approves everything.
type managed struct {
	*account
	driver  redact.Driver
	subject driver.Subject
}

func (a *account) manage(kind string) *managed {
	m := &managed{account: a, subject: driver.Subject{
		Access: driver.Access{AWS: a.AWS(), Partition: "aws", Vault: secret.NewVault(a.AWS())},
		Key:    resource.Key{Namespace: resource.DefaultNamespace, Kind: kind, Name: "a"},
		Target: resource.Target{AccountID: sandbox.Account, Region: sandbox.Region},
	}}
	switch kind {
	case schema.KindStack:
		m.driver = redact.Wrap(stack.New(&template.Store{}, a.Now))
	case schema.KindStackSet:
		m.driver = redact.Wrap(stackset.New(&template.Store{}, a.Now))
	default:
		m.driver = redact.Wrap(cloudcontrol.New(noShelf{}, a.Now))
		m.subject.TypeName, _ = schema.Builtin().TypeName(kind)
	}
	return m
}

func (m *managed) open() *redact.Session {
	return m.driver.Open(func() driver.Subject { return m.subject })
}

func (m *managed) object() resource.Object { return m.subject.Objects[0] }

// bind takes the inside of a YAML flow mapping.
func (m *managed) bind(spec string) (*redact.Session, driver.Desired) {
	m.t.Helper()
	file := manifest.Read("a.yaml", []byte("apiVersion: "+resource.APIVersion+"\nkind: A\nmetadata: {name: a}\nspec: {"+spec+"}"))
	if file.Rejected() {
		m.t.Fatal(file.Problems)
	}
	session := m.open()
	want, err := session.Bind(m.t.Context(), schema.Expand(m.subject.Key.Kind, file.Documents[0].Spec))
	check(m.t, err)
	want.Digest = resource.Digest(want.Model)
	return session, want
}

func (m *managed) observe(spec string, driftCheck bool) driver.Observation {
	m.t.Helper()
	session, want := m.bind(spec)
	seen, err := session.Observe(m.t.Context(), want, m.object(), driftCheck)
	check(m.t, err)
	return seen
}

// apply makes or changes the object, and returns the plan that would be approved.
func (m *managed) apply(spec string) resource.Plan {
	m.t.Helper()
	session, want := m.bind(spec)
	op := &resource.Operation{Applying: resource.Applied{Digest: want.Digest, Model: want.Model}}
	var change *driver.Change
	if m.subject.Objects == nil {
		create, err := session.Create(m.t.Context(), want)
		check(m.t, err)
		op.Verb, change = resource.VerbCreate, &create
	} else {
		op.Verb, op.Object, change = resource.VerbUpdate, m.object(), m.observe(spec, false).Change
	}
	if change == nil {
		m.t.Fatalf("nothing is to be changed for %s", spec)
	}
	plan := m.run(session, op, *change)
	m.subject.Objects, m.subject.Applied = []resource.Object{op.Object}, &op.Applying
	return plan
}

// deletion is the change that would delete the object.
func (m *managed) deletion() driver.Change {
	m.t.Helper()
	change, err := m.open().Delete(m.t.Context(), m.object())
	check(m.t, err)
	return *change
}

func (m *managed) run(session *redact.Session, op *resource.Operation, change driver.Change) resource.Plan {
	m.t.Helper()
	plan := change.Plan
	op.Call = m.newCall(change.Request)
	for range 100 {
		step := session.Poll
		if op.Call.Handle == "" {
			step = session.Send
		}
		progress, err := step(m.t.Context(), op)
		check(m.t, err)
		if progress.Handle != "" {
			op.Call.Handle = progress.Handle
		}
		if progress.Identifier != "" {
			op.Object.Identifier = progress.Identifier
		}
		if progress.Memo != "" {
			m.subject.Memo = progress.Memo
		}
		if progress.Plan != nil {
			plan = *progress.Plan
		}
		switch {
		case progress.Failure != nil:
			m.t.Fatal(progress.Failure.Message)
		case progress.Done:
			return plan
		case progress.Next != nil:
			op.Call = m.newCall(*progress.Next)
		}
		m.Advance(time.Second)
	}
	m.t.Fatal("the operation does not end")
	return plan
}

func (a *account) newCall(request resource.Request) resource.Call {
	a.calls++
	return resource.Call{Request: request, Token: fmt.Sprint("call-", a.calls), SavedAt: a.Now()}
}

// stackSpec is that of a stack whose template has some resources, written as the inside of a YAML flow mapping.
func stackSpec(resources string) string {
	return fmt.Sprintf("stackName: s, templateBody: %q", "Resources: {"+resources+"}")
}

const aTopic = "Topic: {Type: AWS::SNS::Topic}"
