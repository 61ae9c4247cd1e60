//go:build soak

package files

func init() { racingWrites = 10000 }
