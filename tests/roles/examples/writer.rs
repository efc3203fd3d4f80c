remit_puppets::puppet!(read, write, exec, talk);
