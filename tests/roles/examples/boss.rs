remit_puppets::puppet!(delegate, merge, talk);
