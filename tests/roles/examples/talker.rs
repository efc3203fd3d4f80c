remit_puppets::puppet!(delegate, talk);
