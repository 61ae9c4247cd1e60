package doctor

func (s *setup) awsChecks() []check { return nil }
