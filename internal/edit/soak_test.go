//go:build soak

package edit

func init() { rounds = 1000 }
