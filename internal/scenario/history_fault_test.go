package scenario

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"

	"konverge/internal/resource"
	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
)

// race gives a change two workers, and parks one for long enough that the other overtakes it.
func (h *story) race(name, file string) {
	h.doubleWorkers()
	if h.file[name] == "" {
		h.declare(name, file)
	} else {
		h.edit(name)
	}
}

func (h *play) doubleWorkers() {
	for _, fault := range []sandbox.Fault{
		{On: sandbox.OnMessage, Mode: sandbox.Duplicate, Delay: time.Second, Count: 1},
		{Caller: "reconcile", Service: "dynamodb", Mode: sandbox.Delay, Delay: pick(h, 5*time.Second, 30*time.Second), Skip: h.random.IntN(6), Count: 1},
	} {
		h.tell("fault %s", resource.Encode(fault))
		h.Fault(fault)
	}
}

// kill stops every execution, after an edit that gives one work if none is running.
func (h *story) kill() {
	if name := pick(h, cast...); len(h.running()) == 0 && h.file[name] != "" {
		h.edit(name)
		h.Advance(500 * time.Millisecond)
	}
	h.stopExecutions()
}

func (h *play) running() []sandbox.Execution {
	return slices.DeleteFunc(h.Executions(), func(e sandbox.Execution) bool { return e.Status != "RUNNING" })
}

func (h *play) stopExecutions() {
	for _, execution := range h.running() {
		h.tell("stop the execution %s", execution.Name)
		_, err := sfn.NewFromConfig(h.AWS()).StopExecution(ctx, &sfn.StopExecutionInput{ExecutionArn: &execution.ARN})
		h.Must(err)
	}
}

func (h *play) fault() {
	skip, count := h.random.IntN(6), 1+h.random.IntN(4)
	service := pick(h, "dynamodb", "dynamodb", "cloudcontrol", "cloudcontrol", "cloudformation", "s3", "sqs", "sfn", "eventbridge")
	call := sandbox.Fault{Caller: pick(h, "ingest", "reconcile", "reconcile", "poll", "sweep"), Service: service, When: pick(h, sandbox.Before, sandbox.After)}
	delay := pick(h, 2*time.Second, 30*time.Second, 55*time.Second, 4*time.Minute)
	with := func(mode sandbox.Mode) sandbox.Fault {
		fault := call
		if fault.Mode = mode; mode == sandbox.Delay {
			fault.Delay = delay
		}
		return fault
	}
	fault := pick(h,
		with(sandbox.Crash), with(sandbox.Fail), with(sandbox.Delay), with(sandbox.Delay),
		sandbox.Fault{Service: "cloudcontrol", Mode: sandbox.Throttle},
		sandbox.Fault{Caller: call.Caller, Service: pick(h, "cloudformation", "dynamodb"), Mode: sandbox.Throttle},
		sandbox.Fault{Caller: pick(h, "reconcile", "poll"), Operation: pick(h, "CreateChangeSet", "ExecuteChangeSet", "DeleteStack"), Mode: pick(h, sandbox.Crash, sandbox.Fail), When: call.When},
		sandbox.Fault{Operation: pick(h, "CreateResource", "UpdateResource", "DeleteResource"), Mode: pick(h, sandbox.Crash, sandbox.Fail), When: call.When},
		sandbox.Fault{On: sandbox.OnEvent, Mode: sandbox.Drop},
		sandbox.Fault{On: sandbox.OnEvent, Mode: pick(h, sandbox.Duplicate, sandbox.Delay), Delay: delay},
		sandbox.Fault{On: sandbox.OnMessage, Mode: sandbox.Drop},
		sandbox.Fault{On: sandbox.OnMessage, Mode: pick(h, sandbox.Duplicate, sandbox.Delay), Delay: delay},
		sandbox.Fault{On: sandbox.OnEntry, Operation: pick(h, "PutEvents", "SendMessageBatch")},
		sandbox.Fault{On: sandbox.OnEntry, Caller: call.Caller, Service: "dynamodb"},
		sandbox.Fault{Service: "cloudcontrol", Mode: sandbox.Throttle, Rate: pick(h, 0.2, 1)},
		sandbox.Fault{Caller: "poll", Mode: sandbox.Crash},
		sandbox.Fault{},
		sandbox.Fault{},
	)
	if fault == (sandbox.Fault{}) {
		h.failHandler()
		return
	}
	if fault.Skip, fault.Count = skip, count; fault.On == "" && (fault.Caller == "" || fault.Operation != "") {
		fault.Skip /= 3
	}
	h.tell("fault %s", resource.Encode(fault))
	h.Fault(fault)
}

func (h *play) failHandler() {
	script := cloudcontrol.Script{
		TypeName: pick(h, "AWS::EC2::VPC", "AWS::SQS::Queue", "AWS::SSM::Association", "AWS::EC2::InternetGateway"),
		Code:     pick(h, "Throttling", "NotStabilized", "ServiceTimeout", "UnauthorizedTaggingOperation"), Count: 1, After: h.random.IntN(2) == 0,
	}
	switch {
	case script.TypeName != "AWS::EC2::InternetGateway":
	case h.brokeStack:
		return // A second failure could strike the rollback, which then waits for a person, by design.
	default:
		h.brokeStack, script.Code, script.After, script.Operation = true, "InvalidRequest", false, pick(h, cloudcontrol.Create, cloudcontrol.Update)
	}
	// If the answer is lost too, nothing tells of what such a create made. docs/reliability.md has the exception.
	if script.After && h.options.RerunsFailures && script.TypeName != "AWS::SQS::Queue" {
		script.Operation = pick(h, cloudcontrol.Update, cloudcontrol.Delete)
	}
	script.WithIdentifier = script.After
	h.failsAfterChange = h.failsAfterChange || script.After
	h.tell("fail a handler: %+v", script)
	h.CloudControl().Fail(script)
}

func (h *play) heal() {
	h.failsAfterChange = false
	h.ClearFaults()
	h.CloudControl().ClearScripts()
	h.CloudControl().Behave(h.behaviour)
}

// outage stops every function for two days.
func (h *story) outage() {
	h.tell("outage")
	h.hadOutage = true
	h.heal()
	h.Fault(sandbox.Fault{On: sandbox.OnEvent, Mode: sandbox.Drop})
	for _, function := range []string{"ingest", "reconcile", "poll", "sweep"} {
		h.Fault(sandbox.Fault{Caller: function, Mode: sandbox.Crash})
	}
	h.Advance(48 * time.Hour)
	h.heal()
}
