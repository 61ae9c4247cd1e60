//go:build soak

package proxy_test

func init() { differentialRounds = 4000 }
