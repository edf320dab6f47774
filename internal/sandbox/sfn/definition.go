package sfn

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

const lambdaInvoke = "arn:aws:states:::lambda:invoke"

type definition struct {
	Comment, StartAt string
	TimeoutSeconds   int
	States           map[string]*state
}

type state struct {
	Type, Comment, Next               string
	End                               bool
	InputPath, ResultPath, OutputPath optionalPath
	Parameters, ResultSelector        any
	Result                            json.RawMessage

	Resource       string // Task
	TimeoutSeconds int
	Retry          []retrier
	Catch          []catcher

	Seconds                               *int // Wait
	SecondsPath, Timestamp, TimestampPath string

	Choices []choice // Choice
	Default string

	Error, Cause string // Fail
}

type retrier struct {
	Comment                      string
	ErrorEquals                  []string
	IntervalSeconds, MaxAttempts *int
	BackoffRate                  float64
	MaxDelaySeconds              int
	JitterStrategy               string
}

type catcher struct {
	Comment, Next string
	ErrorEquals   []string
	ResultPath    optionalPath
}

// optionalPath tells an absent path, which means "$", from null, which discards.
type optionalPath struct {
	path    string
	discard bool
}

func (p *optionalPath) UnmarshalJSON(data []byte) error {
	p.discard = string(data) == "null"
	return json.Unmarshal(data, &p.path)
}

func parseDefinition(text []byte) (*definition, error) {
	var d definition
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	if err := decoder.Decode(&d); err != nil {
		return nil, fmt.Errorf("the definition is invalid, or uses what the sandbox does not model: %w", err)
	}
	if d.States[d.StartAt] == nil {
		return nil, fmt.Errorf("StartAt names no state")
	}
	for name, s := range d.States {
		if err := d.check(s); err != nil {
			return nil, fmt.Errorf("state %s: %w", name, err)
		}
	}
	return &d, nil
}

func (d *definition) check(s *state) error {
	if s == nil {
		return fmt.Errorf("it is null")
	}
	var targets []string
	switch s.Type {
	case "Succeed", "Fail":
	case "Choice":
		for _, c := range s.Choices {
			targets = append(targets, c.next)
		}
		if s.Default != "" {
			targets = append(targets, s.Default)
		}
	case "Task", "Wait", "Pass":
		if s.End == (s.Next != "") {
			return fmt.Errorf("it needs exactly one of Next and End")
		}
		if !s.End {
			targets = append(targets, s.Next)
		}
	default:
		return fmt.Errorf("the sandbox does not model %q states", s.Type)
	}
	if s.Type == "Task" && s.Resource != lambdaInvoke && !strings.HasPrefix(s.Resource, "arn:aws:lambda:") {
		return fmt.Errorf("the sandbox does not model the resource %q", s.Resource)
	}
	for _, c := range s.Catch {
		targets = append(targets, c.Next)
	}
	for _, target := range targets {
		if d.States[target] == nil {
			return fmt.Errorf("it leads to %q, which is not a state", target)
		}
	}
	return nil
}
