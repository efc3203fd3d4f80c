remit_puppets::puppet!(delegate, merge, deploy);
