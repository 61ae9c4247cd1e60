//go:build !unix

package relay

// descriptorLimit returns how many descriptors the relay may count on.
func descriptorLimit() int { return maxDescriptors }
