package sweep

import (
	"context"
	"log/slog"
	"time"
)

type metric struct {
	name  string
	count int
}

// The embedded metric format: CloudWatch makes metrics of a log line that has this under "_aws".
type (
	emf struct {
		Timestamp         int64
		CloudWatchMetrics []emfDirective
	}
	emfDirective struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []emfMetric
	}
	emfMetric struct{ Name, Unit string }
)

// emit has one dimension, the deployment, so the bill does not grow with the estate.
func (s *Sweeper) emit(ctx context.Context, now time.Time, metrics []metric) {
	directive := emfDirective{Namespace: "konverge", Dimensions: [][]string{{"Deployment"}}}
	attrs := []slog.Attr{slog.String("Deployment", s.Deployment)}
	for _, m := range metrics {
		directive.Metrics = append(directive.Metrics, emfMetric{m.name, "Count"})
		attrs = append(attrs, slog.Int(m.name, m.count))
	}
	s.Log.LogAttrs(ctx, slog.LevelInfo, "swept", append(attrs, slog.Any("_aws", emf{now.UnixMilli(), []emfDirective{directive}}))...)
}
