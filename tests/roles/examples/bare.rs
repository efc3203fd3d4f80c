remit_puppets::puppet!();
