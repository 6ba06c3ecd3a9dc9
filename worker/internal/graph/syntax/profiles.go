package syntax

// collectProfiles adds the AWSSettings of a top-level block.
func (f *Facts) collectProfiles(kind string, value *Expr) {
	switch kind {
	case "provider":
		f.addAWSSettings(value, "aws")
	case "terraform":
		for key, backend := range fields(value) {
			if key == "backend" {
				f.addAWSSettings(backend, "s3")
			}
		}
	case "data":
		for typeName, named := range fields(value) {
			for _, body := range blocks(named) {
				if typeName == "terraform_remote_state" {
					f.addStateSettings(body)
				}
			}
		}
	case "remote_state":
		for body := range objects(value) {
			f.addStateSettings(body)
		}
	}
}

func (f *Facts) addAWSSettings(labelled *Expr, want string) {
	for label, body := range blocks(labelled) {
		if profile := body.Field("profile"); label == want && profile != nil {
			f.AWSSettings = append(f.AWSSettings, &Expr{Kind: Object, Keys: []string{"profile"}, Args: []*Expr{profile}})
		}
	}
}

func (f *Facts) addStateSettings(body *Expr) {
	if config := body.Field("config"); config != nil && body.Field("backend").Constant() == "s3" {
		f.AWSSettings = append(f.AWSSettings, config)
	}
}
