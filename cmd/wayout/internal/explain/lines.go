package explain

import (
	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/proxy"
)

// FindingLines is [cli.FindingLines].
func FindingLines(findings []proxy.Finding) []string { return cli.FindingLines(findings) }

// Group is [cli.Group].
func Group[T any](items []T, kind func(T) string) [][]T { return cli.Group(items, kind) }

// Likewise is [cli.Likewise].
func Likewise[T any](others []T, name func(T) string) string { return cli.Likewise(others, name) }
