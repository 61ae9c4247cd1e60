// Package testnet holds what unit tests share.
package testnet

import "github.com/wayout/wayout/internal/simnet"

// These are simnet's types.
type (
	CA      = simnet.CA
	Network = simnet.Network
	Proxy   = simnet.Proxy
)

// These are simnet's functions.
var (
	NewCA  = simnet.NewCA
	Encode = simnet.Encode
)
