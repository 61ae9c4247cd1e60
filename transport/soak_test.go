//go:build soak

package transport_test

import "testing"

func TestSoakRulesAndRootsFlipUnderLoad(t *testing.T) { flipUnderLoad(t, 100, 50, 10000) }
