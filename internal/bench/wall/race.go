package wall

import (
	"context"
	"errors"
	"slices"
	"time"

	"konverge/internal/bench/figure"
	"konverge/internal/client"
	"konverge/internal/resource"
	"konverge/internal/sandbox"
)

const overFloor = 1.15

// tool deploys a whole estate, and returns when it is done.
type tool struct {
	title, prefix string
	deploy        func(context.Context) error
}

// lap is how a tool did, on new stacks and then on the same again.
type lap struct {
	start       time.Time
	took        time.Duration
	repushCalls int
}

// race has konverge and its peers deploy the estate in turn, on one sandbox.
func (e estate) race(ctx context.Context, l *lab) ([]figure.Figure, error) {
	b, err := l.startSandbox(ctx, e.latency)
	if err != nil {
		return nil, err
	}
	peers, err := e.peers(ctx, b)
	if err != nil {
		return nil, err
	}
	ours, err := e.konverge(b)
	if err != nil {
		return nil, err
	}
	// Without it, a tool could make any number of calls for nothing.
	if err := b.arm(ctx, sandbox.Fault{Mode: sandbox.Delay, Delay: roundTrip}); err != nil {
		return nil, err
	}
	own, err := e.run(ctx, b, ours)
	if err != nil {
		return nil, err
	}
	ready, err := uploadToReady(ctx, b, own.start)
	if err != nil {
		return nil, err
	}
	figures := []figure.Figure{
		figure.Note("floor: change sets and their execution", "%.1f s", e.floor().Seconds()),
		figure.Note("first upload to last Ready", "%.1f s", ready.Seconds()),
		figure.AtMost("  over the floor", "%.3f×", ratio(ready, e.floor()), overFloor),
		figure.Note("  over execution alone", "%.3f×", ratio(ready, time.Duration(e.layers)*e.latency)),
		figure.Note(ours.title+", start to exit", "%.1f s", own.took.Seconds()),
		figure.AtMost("  over the floor", "%.3f×", ratio(own.took, e.floor()), overFloor),
		figure.AtMost("  calls for an unchanged push, besides finding the deployment", "%.0f", float64(own.repushCalls), 0),
	}
	for _, peer := range peers {
		theirs, err := e.run(ctx, b, peer)
		if err != nil {
			return figures, err
		}
		figures = append(figures,
			figure.Note(peer.title+", start to exit", "%.1f s", theirs.took.Seconds()),
			figure.Below("  konverge's share of that", "%.2f×", ratio(own.took, theirs.took), 1),
			figure.Note("  calls for an unchanged push", "%d", theirs.repushCalls),
		)
	}
	return figures, nil
}

func (e estate) run(ctx context.Context, b *box, t tool) (lap, error) {
	result := lap{start: time.Now()}
	err := t.deploy(ctx)
	if result.took = time.Since(result.start); err == nil {
		err = e.verify(ctx, b, t.prefix)
	}
	if err != nil {
		return result, err
	}
	// A routine drift check is no part of a push, and may fall at any minute.
	if err := b.arm(ctx, sandbox.Fault{On: sandbox.OnEvent, Mode: sandbox.Drop, DetailType: "Scheduled Event"}); err != nil {
		return result, err
	}
	if err := quiet(ctx, b); err != nil {
		return result, err
	}
	again := time.Now()
	if err := errors.Join(t.deploy(ctx), quiet(ctx, b)); err != nil {
		return result, err
	}
	calls, err := b.callsSince(ctx, again)
	result.repushCalls = len(slices.DeleteFunc(calls, func(c sandbox.Call) bool { return c.Service != "cloudformation" && c.Service != "cloudcontrol" }))
	if t.prefix == ownPrefix {
		result.repushCalls-- // The CLI finds its deployment by one DescribeStacks.
	}
	return result, err
}

// quiet waits until the sandbox has had no call for longer than a change set or a drift detection takes.
func quiet(ctx context.Context, b *box) error {
	for range 20 {
		start := time.Now()
		if err := b.Sleep(ctx, 3*time.Second); err != nil {
			return err
		}
		if calls, err := b.callsSince(ctx, start); err != nil || len(calls) == 0 {
			return err
		}
	}
	return errors.New("the deployment went on making calls for a minute after its stacks were Ready")
}

func uploadToReady(ctx context.Context, b *box, start time.Time) (time.Duration, error) {
	calls, err := b.callsSince(ctx, start)
	if err != nil {
		return 0, err
	}
	upload := slices.IndexFunc(calls, func(c sandbox.Call) bool { return c.Caller == "client" && c.Operation == "PutObject" })
	if upload < 0 {
		return 0, errors.New("the sandbox saw no upload")
	}
	entries, err := b.Store.List(ctx, resource.DefaultNamespace, "")
	var longest time.Duration
	for _, entry := range entries {
		if !entry.Ready() {
			return 0, errors.New(entry.Key.String() + " is not Ready")
		}
		longest = max(longest, entry.State.ReadySince.Sub(calls[upload].Time))
	}
	return longest, err
}

const ownPrefix = "konverge"

// konverge has each stack in a file of its own, and applies them all at once.
func (e estate) konverge(b *box) (tool, error) {
	err := b.write(templateFile, []byte(linkTemplate))
	for _, l := range e.links(ownPrefix) {
		err = errors.Join(err, b.write("stacks/"+l.name+".yaml", l.manifest()))
	}
	return tool{"konverge apply --wait", ownPrefix, func(ctx context.Context) error {
		_, _, err := timed(b.command(ctx, b.cli, "apply", "--wait", "--timeout", (3 * e.floor()).String(), "stacks"))
		return err
	}}, err
}

func (e estate) peers(ctx context.Context, b *box) ([]tool, error) {
	awsCLI, err := find("KONVERGE_AWS_CLI", "aws")
	if err != nil {
		return nil, err
	}
	rain, err := install(ctx, rainPackage)
	if err != nil {
		return nil, err
	}
	return []tool{
		e.layerByLayer(b, "rain deploy", "rain", rain, func(stack, left, right string) []string {
			// It wants a bucket, though it puts no small template there.
			return []string{"deploy", templateFile, stack, "--yes", "--s3-bucket", b.State.Name, "--params", left + "," + right}
		}),
		e.layerByLayer(b, "aws cloudformation deploy", "aws", awsCLI, func(stack, left, right string) []string {
			return []string{"cloudformation", "deploy", "--endpoint-url", b.url, "--template-file", templateFile,
				"--stack-name", stack, "--no-fail-on-empty-changeset", "--parameter-overrides", left, right}
		}),
	}, nil
}

// layerByLayer runs one process for each stack of a layer, all at once. It is
// handed the outputs that a script would have to spend time and calls reading.
func (e estate) layerByLayer(b *box, title, prefix, program string, args func(stack, left, right string) []string) tool {
	trails := e.trails(prefix)
	return tool{title, prefix, func(ctx context.Context) error {
		for depth := range e.layers {
			err := client.Each(ctx, e.layer(prefix, depth), func(ctx context.Context, l link) error {
				_, _, err := timed(b.command(ctx, program, args(l.name, "Left="+trails[l.left], "Right="+trails[l.right])...))
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	}}
}
