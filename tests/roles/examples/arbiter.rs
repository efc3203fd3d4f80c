remit_puppets::puppet!(verdict);
