package doctor

func (s *setup) kubernetesChecks() []check { return nil }
