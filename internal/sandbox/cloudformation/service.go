// Package cloudformation simulates CloudFormation's registry and the deployment's own stack.
package cloudformation

import (
	"time"

	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/sandbox/eventbridge"
	"konverge/internal/sandbox/sim"
	"konverge/internal/sandbox/wire"
)

// Objects reads S3 as the caller of a request.
type Objects interface {
	Read(r *wire.Request, bucket, key, versionID string) ([]byte, error)
}

// Config is what CloudFormation needs of the other services.
type Config struct {
	World     *sim.World
	Schemas   cloudcontrol.Schemas
	Resources *cloudcontrol.Store
	Objects   Objects
	Bus       eventbridge.Emitter
	Latency   time.Duration
}

// Service is CloudFormation.
type Service struct {
	wire.Query
	Config
	// Deployment is the stack that the sandbox itself stands for.
	Deployment Stack
}

// New returns the service.
func New(config Config) *Service {
	s := &Service{Config: config}
	s.Query = wire.Query{Namespace: "http://cloudformation.amazonaws.com/doc/2010-05-15/", Operations: map[string]wire.Handler{
		"DescribeType":   wire.QueryOp(s.describeType),
		"ListTypes":      wire.QueryOp(s.listTypes),
		"DescribeStacks": wire.QueryOp(s.describeStacks),
	}}
	return s
}

// StaysLocal reports whether a request is answered here even when the service is forwarded.
func (s *Service) StaysLocal(r *wire.Request) bool {
	return r.Operation == "DescribeType" || r.Operation == "ListTypes" ||
		r.Operation == "DescribeStacks" && s.isDeployment(r, wire.Form(r).Get("StackName"))
}

func (s *Service) isDeployment(r *wire.Request, name string) bool {
	return atHome(r) && (name == s.Deployment.StackName || name == s.Deployment.ID)
}

func atHome(r *wire.Request) bool { return r.Account == sim.HomeAccount && r.Region == sim.HomeRegion }

// Stack is a stack as DescribeStacks shows it.
type Stack struct {
	ID                                   string `xml:"StackId"`
	StackName, StackStatus, CreationTime string
	Description                          string      `xml:",omitempty"`
	Parameters                           []Parameter `xml:"Parameters>member"`
	Outputs                              []Output    `xml:"Outputs>member"`
}

// Parameter is a stack's parameter.
type Parameter struct{ ParameterKey, ParameterValue string }

// Output is a stack's output.
type Output struct {
	OutputKey, OutputValue string
	Description            string `xml:",omitempty"`
}

type stackList struct {
	Stacks struct {
		Members []Stack `xml:"member"`
	}
}

func (s *Service) describeStacks(r *wire.Request, in *struct{ StackName, NextToken string }) (out stackList, err error) {
	switch {
	case s.isDeployment(r, in.StackName):
		out.Stacks.Members = []Stack{s.Deployment}
		return out, r.Allow("cloudformation:DescribeStacks", s.Deployment.ID)
	case in.StackName != "":
		return out, wire.Invalid("Stack with id %s does not exist", in.StackName)
	case atHome(r):
		out.Stacks.Members = []Stack{s.Deployment}
	}
	return out, r.Allow("cloudformation:DescribeStacks", "*")
}
